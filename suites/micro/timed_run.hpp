// Times benchmarks under Google Benchmark, which runs on rank 0 alone and leads the other ranks.
#pragma once

#include <span>
#include <string>

#include "suites/micro/benchmark_list.hpp"

namespace fedbench::micro {

/// `out_format` is that of --benchmark_out, or empty if there is no such file. A benchmark that
/// fails its check reports no time and does not stop the others; the first failure is thrown at the
/// end.
void run_timed(const World& world, std::span<const Entry> entries, const std::string& out_format);

}  // namespace fedbench::micro
