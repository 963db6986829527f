// Times benchmarks under Google Benchmark, which runs on rank 0 alone and leads the other ranks.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "suites/micro/bench_baseline.hpp"
#include "suites/micro/benchmark_list.hpp"

namespace fedbench::micro {

/// `device` is the one that the provenance describes. `out_format` is that of --benchmark_out, or
/// empty if there is no such file. Only rank 0 has the baseline. Failures and the result are as for
/// micro::run.
bool run_timed(const World& world, std::span<const Entry> entries, const DeviceInfo& device,
               const std::string& out_format, const std::optional<BenchBaseline>& baseline);

}  // namespace fedbench::micro
