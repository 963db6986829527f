// Times a kernel variant against the kernel in use, alternating between the two.
#pragma once

#include <span>
#include <string>

#include "suites/micro/benchmark_list.hpp"

namespace fedbench::micro {

/// The entry's kernels, with `name` for each op that has such a variant, or for `only_op` alone.
KernelChoice rival_kernels(const Entry& entry, const std::string& name, const std::string& only_op);

/// Prints a row for each entry. Neither side is timed if one fails its check; the first failure is
/// thrown at the end. A side's turns take about `least_seconds` in all, or more.
void run_against(const World& world, std::span<const Entry> entries, const BenchRequest& request,
                 double least_seconds);

}  // namespace fedbench::micro
