#include "federation/simulation/simulation.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fedbench {

Simulation::Simulation(std::unique_ptr<DistributedTrainer> trainer, Executor& executor,
                       double budget)
    : trainer_(std::move(trainer)), executor_(executor) {
  Batches batches = trainer_->make_batches();
  const Checkpointer& checkpoints = executor.checkpoints();
  // Release 0.1.0's symptoms study has one batch, and neither of these files.
  const bool has_list = checkpoints.has("round_loop");
  if (has_list) {
    std::vector<std::int32_t> left;
    checkpoints.load("round_loop", [&](Archive& archive) { archive.array("runs_left", left); });
    checkpoints.load("study", [&](Archive& archive) { archive.int64("step", step_); });
    batches.remove_if([&](const Batch& batch) {
      return !std::ranges::binary_search(left, batch.index) && !trainer_->extends(batch);
    });
  }
  loop_.emplace(std::move(batches), *trainer_, budget);
  if (!has_list && !done()) step_ = loop_->active().front().round;
}

void Simulation::step() {
  double now = 0;
  double later = 0;
  for (const Batch& batch : loop_->active()) {
    now += trainer_->work(batch);
    later += trainer_->work(batch) * (batch.rounds - batch.round);
  }
  for (const Batch& batch : loop_->waiting()) later += trainer_->work(batch) * batch.rounds;
  const std::size_t waiting = loop_->waiting().size();
  const Batch& longest = *std::ranges::max_element(
      loop_->active(), {}, [](const Batch& batch) { return batch.rounds - batch.round; });
  const int steps = longest.protocol.aggregations_in_round();
  executor_.progress().begin(
      fmt::format(
          "round {} of {}{}{}", divide_up(longest.round, steps), longest.rounds / steps,
          steps == 1 ? "" : fmt::format(", step {} of {}", (longest.round - 1) % steps + 1, steps),
          waiting == 0 ? "" : fmt::format(", with {} runs to come", waiting)),
      now, later);
  loop_->step();
  ++step_;
}

void Simulation::save() {
  trainer_->save(loop_->active(), loop_->waiting());
  if (executor_.rank() != 0) return;
  std::vector<std::int32_t> left;
  for (const Batch& batch : loop_->active()) left.push_back(batch.index);
  for (const Batch& batch : loop_->waiting()) left.push_back(batch.index);
  executor_.checkpoints().put("round_loop",
                              [&](Archive& archive) { archive.array("runs_left", left); });
  executor_.checkpoints().put("study", [&](Archive& archive) { archive.int64("step", step_); });
}

}  // namespace fedbench
