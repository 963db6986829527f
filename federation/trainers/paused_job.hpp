// A training job's state while it is paused.
#pragma once

#include <optional>
#include <string>

#include "models/network.hpp"
#include "runtime/checkpointer.hpp"

namespace fedbench {

/// The state stays in memory across a checkpoint, and after a resume is read when the job runs.
class PausedJob {
 public:
  /// No other job of the run may ever have that name.
  PausedJob(Checkpointer& checkpoints, std::string name);

  [[nodiscard]] bool begun() const { return begun_; }
  /// Nothing for a job that has not begun.
  std::optional<Snapshot> take();
  void hold(Snapshot state);
  /// Adds it to the checkpoint, if it has begun.
  void save() const;

 private:
  Checkpointer* checkpoints_;
  std::string name_;
  bool begun_;
  std::optional<Snapshot> held_;
};

void put_optimiser(Snapshot& state, Network& network);
void restore_optimiser(const Snapshot& state, Network& network);

/// The weights, the optimiser and the place in the epoch.
void put_training(Snapshot& state, Network& network, const EpochPlace& place);
EpochPlace restore_training(const Snapshot& state, Network& network);

}  // namespace fedbench
