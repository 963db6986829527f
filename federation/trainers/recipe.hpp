// What a worker of the graph trainer compiles for a run, and how many clients share its launches.
#pragma once

#include "federation/trainers/graph_plan.hpp"

namespace fedbench {

struct Recipe {
  /// Throws InputError if train.cohort asks for a cohort that the machine cannot run.
  Recipe(const GraphPlan& plan, const MethodRun& run, const Machine& machine);

  [[nodiscard]] TrainingOptions predicting() const;
  /// A worker's device memory for the cohort and the larger batches of its predictions, or for
  /// DP-SGD.
  [[nodiscard]] double cohort_bytes(const Machine& machine) const;

  const NetworkPlan& network;
  TrainingOptions training;  ///< The network's options, or a protocol's SGD.
  int cohort = 1;
  int prediction_batch;
};

/// A sentence on the plan's cohorts; empty if it has none.
std::string describe_cohorts(const GraphPlan& plan, const Machine& machine);

}  // namespace fedbench
