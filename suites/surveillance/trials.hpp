// Every model that the study trains, as a plan for the packs.
#pragma once

#include <vector>

#include "federation/trainers/pack_trainer.hpp"
#include "suites/surveillance/outbreak.hpp"

namespace fedbench::surveillance {

struct Trial {
  int stage;   ///< Its place in the outbreak's stages.
  int method;  ///< Its place in the options' methods.
  int repeat;  ///< From 1.
  int client;  ///< kServer, but for `local`.
};

struct Trials {
  std::vector<Trial> list;  ///< By stage, method, repeat and client.
  PackedPlan plan;          ///< With a federation for each, in that order.
};

/// A trial's random numbers follow from its own axes, whatever else is run. Within one repeat, all
/// methods but `local` start from the same weights.
Trials plan_trials(const Outbreak& outbreak, const Options& options, const MlpPlan& mlp);

}  // namespace fedbench::surveillance
