// Runs thousands of small federations: cut into packs, each of which is one job. Ranks meet only
// between stages of packs, to give rank 0 the outcomes.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "federation/trainers/pack_trainer.hpp"
#include "runtime/study.hpp"

namespace fedbench {

struct Pack {
  std::vector<int> members;  ///< Indices in the plan.
  double steps = 0;          ///< The planned optimiser steps.
  double bytes = 0;          ///< The device memory that it holds.
};

/// Every federation that has not finished, in packs of one protocol that have had the same rounds,
/// with clients of like size together and the longest first. A pack has at most `widest` times the
/// steps of its longest client, and fewer where `workers` would otherwise run short of packs.
std::vector<Pack> cut_into_packs(const PackedPlan& plan, int workers, int widest,
                                 std::span<const FederationOutcome> so_far);

/// A step is one stage, of about `stage_steps` for each worker.
class Packs final : public Algorithm {
 public:
  /// `outcomes` gets one for each of the plan's federations. Only rank 0 keeps those that have
  /// finished. `after_stage` is not called in a dry run.
  Packs(const PackedPlan& plan, double stage_steps, std::vector<FederationOutcome>& outcomes,
        std::function<void()> after_stage, Executor& executor);

  [[nodiscard]] bool done() const override { return stages_.empty(); }
  [[nodiscard]] int round() const override { return stages_done_ + 1; }
  void step() override;
  void save() override;

 private:
  void declare_needs(const std::vector<Pack>& packs, int workers) const;
  Job job_of(const Pack& pack, double share_of_a_step);
  void outcome_fields(Archive& archive, std::vector<std::int32_t> indices);

  const PackedPlan& plan_;
  std::vector<FederationOutcome>& outcomes_;
  std::function<void()> after_stage_;
  Executor& executor_;
  std::deque<std::vector<Pack>> stages_;
  int stages_done_ = 0;
  std::vector<bool> stored_;  ///< Whether it has finished, and a checkpoint has it so.
  std::vector<char> ran_;     ///< Whether this rank has run it since the last checkpoint.
};

}  // namespace fedbench
