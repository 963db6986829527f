#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fedbench {

/// ": did you mean \"NAME\"?" if `typed` is close to one of `names` in any letter case; else empty.
/// A dotted name is also matched by its last part, for a key in the wrong section or in none.
std::string suggestion(std::string_view typed, std::span<const std::string_view> names);

}  // namespace fedbench
