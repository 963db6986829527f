#pragma once

#include <string_view>
#include <vector>

#include "runtime/study.hpp"

namespace fedbench {

/// The files suites/SUITE/presets/*.toml, which are compiled into the library.
std::vector<Preset> embedded_presets(std::string_view suite);

}  // namespace fedbench
