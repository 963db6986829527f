#pragma once

#include "suites/strategies/design.hpp"

namespace fedbench::strategies {

/// Gives the context the study's forecast, and returns whether the run goes on.
bool go_ahead(const RunContext& context, const Options& options, const Design& design);

}  // namespace fedbench::strategies
