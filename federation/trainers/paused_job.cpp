#include "federation/trainers/paused_job.hpp"

#include <utility>

namespace fedbench {

PausedJob::PausedJob(Checkpointer& checkpoints, std::string name)
    : checkpoints_(&checkpoints), name_(std::move(name)), begun_(checkpoints.has(name_)) {}

std::optional<Snapshot> PausedJob::take() {
  if (!std::exchange(begun_, false)) return std::nullopt;
  if (held_) return std::exchange(held_, std::nullopt);
  return checkpoints_->load(name_);
}

void PausedJob::hold(Snapshot state) {
  held_ = std::move(state);
  begun_ = true;
}

void PausedJob::save() const {
  if (held_) {
    checkpoints_->put(name_, *held_);
  } else if (begun_) {
    checkpoints_->keep(name_);
  }
}

void put_optimiser(Snapshot& state, Network& network) {
  OptimiserState optimiser = network.optimiser();
  state.put("moments", std::move(optimiser.moments));
  state.put_real("beta1_power", optimiser.clock.beta1_power);
  state.put_real("beta2_power", optimiser.clock.beta2_power);
}

void restore_optimiser(const Snapshot& state, Network& network) {
  network.set_optimiser(state.get<float>("moments"),
                        {state.real("beta1_power"), state.real("beta2_power")});
}

void put_training(Snapshot& state, Network& network, const EpochPlace& place) {
  state.put("weights", network.weights());
  put_optimiser(state, network);
  state.put_integer("images", place.images);
  state.put_real("loss_sum", place.loss_sum);
}

EpochPlace restore_training(const Snapshot& state, Network& network) {
  network.set_weights(state.get<float>("weights", network.graph().size));
  restore_optimiser(state, network);
  return {static_cast<int>(state.integer("images")), state.real("loss_sum")};
}

}  // namespace fedbench
