#pragma once

#include <functional>
#include <string>

#include "runtime/estimate.hpp"

namespace fedbench {

/// The tables of a dry run. `schedule_on` makes another for so many ranks, for the speed-up.
std::string estimate_text(const Estimate& estimate, const Layout& layout,
                          const std::function<Schedule(int ranks)>& schedule_on);

}  // namespace fedbench
