// The round loop as a study's algorithm, on batches whose clients are spread over all the ranks.
#pragma once

#include <memory>
#include <optional>

#include "federation/simulation/round_loop.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// A trainer that runs its clients as an executor's jobs. Every rank makes the same calls.
class DistributedTrainer : public Trainer {
 public:
  /// All the study's batches, by their index.
  virtual Batches make_batches() = 0;
  /// The examples that a round of the batch is expected to train on, once for each epoch.
  [[nodiscard]] virtual double work(const Batch& batch) const = 0;
  /// Adds this rank's share of the batches' state to a checkpoint.
  virtual void save(Batches& active, const Batches& waiting) = 0;
  /// See Algorithm::is_extendable.
  [[nodiscard]] virtual bool is_extendable() const { return false; }
  /// Whether the checkpoint has the state in which the batch ended, after fewer rounds than it now
  /// has.
  [[nodiscard]] virtual bool extends(const Batch& /*batch*/) const { return false; }
};

class Simulation final : public Algorithm {
 public:
  /// `budget` is a rank's memory for the batches that are under way.
  Simulation(std::unique_ptr<DistributedTrainer> trainer, Executor& executor,
             double budget = HUGE_VAL);

  [[nodiscard]] bool done() const override { return loop_->done(); }
  [[nodiscard]] int round() const override { return step_; }
  void step() override;
  void save() override;
  [[nodiscard]] bool is_extendable() const override { return trainer_->is_extendable(); }

 private:
  std::unique_ptr<DistributedTrainer> trainer_;
  Executor& executor_;
  std::optional<RoundLoop> loop_;
  int step_ = 1;
};

}  // namespace fedbench
