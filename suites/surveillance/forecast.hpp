#pragma once

#include "suites/suite.hpp"
#include "suites/surveillance/trials.hpp"

namespace fedbench::surveillance {

/// Of one rank.
int worker_count(const Options& options, int threads, DeviceKind device);

/// Gives the context the study's forecast, and returns whether the run goes on.
bool go_ahead(const RunContext& context, const Options& options, const Outbreak& outbreak,
              const Trials& trials);

}  // namespace fedbench::surveillance
