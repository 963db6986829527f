#include "runtime/paused_job.hpp"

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

}  // namespace fedbench
