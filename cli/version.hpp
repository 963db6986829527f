#pragma once

#include <string>

namespace fedbench {

/// The answer to --version: the build, the back ends and the libraries.
std::string version_text();

}  // namespace fedbench
