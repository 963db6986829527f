// The roofline: what a device attains at best, measured by the run that reports against it.
#pragma once

#include <map>
#include <span>

#include "mpi/world.hpp"
#include "suites/micro/workload.hpp"

namespace fedbench::micro {

struct Ceilings {
  double bytes_per_second = 0;
  std::map<Precision, double> flops_per_second;  ///< Always has an entry for fp32.

  /// The sum over the pieces of max(flops / flops_per_second, bytes / bytes_per_second).
  [[nodiscard]] double least_seconds(std::span<const Piece> pieces, Precision precision) const;
};

/// All ranks measure at once, as they will run the benchmarks, and the slowest counts.
Ceilings measure_ceilings(const World& world, Device& device,
                          std::span<const Precision> precisions);

/// The maximum of `seconds` over all ranks.
double slowest(const World& world, double seconds);

}  // namespace fedbench::micro
