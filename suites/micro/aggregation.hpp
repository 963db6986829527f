// The server's whole step over eight clients' models, through the calls that a run uses.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mpi/collectives.hpp"
#include "suites/micro/workload.hpp"

namespace fedbench::micro {

/// tests/peers/row_aggregation.py gives Flower the same.
struct Aggregation {
  ServerRule rule;  ///< The average, or Yogi with its default settings.
  /// Each model goes into a sum in memory on its own, as when a client ends in a run. Otherwise all
  /// are read in one pass, as for a strategy that keeps every model.
  bool streamed;
  std::int64_t count;  ///< A model's values.

  [[nodiscard]] std::string name() const;
  /// That a rank holds at most.
  [[nodiscard]] std::size_t bytes() const;
};

std::vector<Aggregation> aggregations();

/// The ranks share the clients. Every rank makes it, and runs it, at the same time.
Workload aggregate(const Aggregation& aggregation, Collectives& collectives, Stream& stream);

}  // namespace fedbench::micro
