#pragma once

#include "suites/suite.hpp"
#include "suites/symptoms/options.hpp"

namespace fedbench::symptoms {

/// Gives the context the study's forecast, and returns whether the run goes on.
bool go_ahead(const RunContext& context, const Options& options, const Corpus& corpus,
              const MlpShape& shape);

}  // namespace fedbench::symptoms
