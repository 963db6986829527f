// The settings with their help, from the suites' schemas.
#pragma once

#include <string>

#include "runtime/study.hpp"

namespace fedbench {

/// A config file of every setting under that preset.
std::string config_text(const Suite& suite, const std::string& preset);

/// docs/settings.md.
std::string settings_reference();

}  // namespace fedbench
