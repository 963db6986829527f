#pragma once

#include <filesystem>

#include "cli/commands.hpp"
#include "cli/failure.hpp"
#include "mpi/failure_channel.hpp"
#include "runtime/runner.hpp"

namespace fedbench {

/// `fedbench run`. Making one starts MPI.
class RunCommand {
 public:
  /// Returns false, on rank 0, if every model has diverged or overflowed.
  bool execute(const RunOptions& options);

  /// Reports what `execute` threw, once for all ranks, and marks the record as failed. If some rank
  /// has not failed, this ends every rank and does not return.
  void fail(const Failure& failure);
  /// The same for a caller that reports an error of all ranks itself. Returns the message.
  std::string fail_quietly(const Failure& failure);

  [[nodiscard]] const std::filesystem::path& written_file() {
    return runner_.record().written_file();
  }
  [[nodiscard]] Runner& runner() { return runner_; }
  [[nodiscard]] const World& world() const { return world_; }

 private:
  void close_record(const Failure& failure);

  World world_;
  FailureChannel channel_{world_};
  Runner runner_{world_};
};

}  // namespace fedbench
