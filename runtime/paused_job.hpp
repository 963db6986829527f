// A job's state while it is paused.
#pragma once

#include <optional>
#include <string>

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

}  // namespace fedbench
