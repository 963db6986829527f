// The microbenchmarks, on Google Benchmark.
#pragma once

#include "mpi/world.hpp"
#include "suites/micro/options.hpp"

namespace fedbench::micro {

/// Every rank runs every benchmark, and rank 0 prints. A benchmark that fails its check reports no
/// time and does not stop the others; the first failure is thrown at the end. Returns false, on
/// rank 0 alone, if a benchmark falls short of the baseline.
bool run(const World& world, const BenchRequest& request);

}  // namespace fedbench::micro
