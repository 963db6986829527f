// The batched trainer's benchmarks.
#pragma once

#include <span>
#include <string_view>

#include "suites/micro/workload.hpp"

namespace fedbench::micro {

/// One round of equal clients. tests/peers/row_client_step.py gives JAX the same work.
struct ClientRound {
  std::string_view name;
  MlpShape shape;
  MlpSchedule schedule;
  int examples;  ///< Each client's examples; a multiple of the batch.
};

std::span<const ClientRound> client_rounds();

/// Each optimiser step of each client is one repeat.
Workload client_step(const ClientRound& round, Stream& stream);

}  // namespace fedbench::micro
