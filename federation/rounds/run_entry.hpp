// A run that has not ended, with the report and the scores of its current round.
#pragma once

#include <vector>

#include "federation/rounds/active_run.hpp"

namespace fedbench {

/// What one scoring job gives.
struct ScoredPiece {
  std::vector<float> probabilities;  ///< Until it has ended, only its own rank has any.
  bool ended = false;
};

struct RunEntry {
  RunEntry(const RoundPlan& plan, int index) : run(plan, index), report{.run = index} {}

  /// For a job on one of its models: at the model's site, or else wherever `client`'s images are.
  [[nodiscard]] JobCost place_of(int model, int client, double cost) const {
    if (model == kGlobalModel) return {client, cost};
    return {run.sites()[model].client, cost, run.sites()[model].rank};
  }
  [[nodiscard]] int client_of(int model) const {
    return model == kGlobalModel ? kServer : run.sites()[model].client;
  }

  /// All but the run's arrays.
  void save_position(Checkpointer& checkpoints) const;
  /// Returns false, and does nothing, if the checkpoint has none for this run.
  bool restore_position(const Checkpointer& checkpoints);

  ActiveRun run;
  RoundReport report;  ///< Its totals carry on from round to round.
  std::vector<ScoredPiece> pieces;
};

}  // namespace fedbench
