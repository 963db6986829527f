// A forecast as `run --dry-run` prints it.
#pragma once

#include <string>

#include "runtime/estimate.hpp"

namespace fedbench {

/// The jobs, their placement and the speed-up, and then the memory and the disk.
std::string forecast_text(const Forecast& forecast, const Needs& needs, const Layout& layout);

}  // namespace fedbench
