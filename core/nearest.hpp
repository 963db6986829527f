#pragma once

#include <span>
#include <string_view>

namespace fedbench {

/// The name that `typed` most likely meant, in any letter case. A dotted name is also matched by
/// its last part, for a key that was put in the wrong section or in none. `names` must not be
/// empty.
std::string_view nearest_name(std::string_view typed, std::span<const std::string_view> names);

}  // namespace fedbench
