// Every model that the study trains, as a plan for the packs.
#pragma once

#include <vector>

#include "federation/trainers/pack_trainer.hpp"
#include "suites/surveillance/outbreak.hpp"

namespace fedbench::surveillance {

struct Trial {
  int stage;   ///< An index into the outbreak's stages.
  int method;  ///< An index into the options' methods.
  int repeat;  ///< The repeat, from 1.
  int client;  ///< kServer, but for `local`.
};

struct Trials {
  std::vector<Trial> list;  ///< Sorted by stage, method, repeat and client.
  PackedPlan plan;          ///< It has a federation for each trial, in that order.
};

/// A trial's random numbers follow from its own axes, whatever else is run. Within one repeat, all
/// methods but `local` start from the same weights.
Trials plan_trials(const Outbreak& outbreak, const Options& options, const MlpPlan& mlp);

}  // namespace fedbench::surveillance
