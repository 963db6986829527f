// The server's whole step over eight clients' models, through the calls that a run uses.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mpi/collectives.hpp"
#include "suites/micro/workload.hpp"

namespace fedbench::micro {

/// One aggregation benchmark. tests/peers/row_aggregation.py gives Flower the same work.
struct Aggregation {
  ServerRule rule;  ///< The average, or Yogi with its default settings.
  /// If set, each model is added to the sum on its own, as when a client finishes in a run.
  /// Otherwise all are read in one pass, as for a strategy that keeps every model.
  bool streamed;
  std::int64_t count;  ///< The number of values in a model.

  [[nodiscard]] std::string name() const;
  /// The most memory that one rank needs.
  [[nodiscard]] std::size_t bytes() const;
};

std::vector<Aggregation> aggregations();

/// The clients are divided among the ranks. All ranks must make and run the workload together.
Workload aggregate(const Aggregation& aggregation, Collectives& collectives, Stream& stream);

}  // namespace fedbench::micro
