#pragma once

#include <filesystem>
#include <optional>

#include "cli/commands.hpp"
#include "cli/failure.hpp"
#include "kernels/devices/devices.hpp"
#include "mpi/world.hpp"
#include "record/record.hpp"
#include "record/record_claim.hpp"
#include "suites/suite.hpp"

namespace fedbench {

/// `fedbench run`. Making one starts MPI.
class RunCommand {
 public:
  void execute(const RunOptions& options);
  /// Reports what `execute` threw, once for all ranks, and marks the record as failed. If some rank
  /// has not failed, this ends every rank and does not return.
  void fail(const Failure& failure);

  [[nodiscard]] const World& world() const { return world_; }
  /// After `execute`, rank 0's is what the file holds.
  [[nodiscard]] const Record& record() const { return record_; }

 private:
  [[nodiscard]] Settings resolve_settings(const RunOptions& options) const;
  void claim_record(const RunOptions& options);
  void open_device(const std::string& request, const StreamOptions& stream_options);
  void require_data(const std::string& checksum) const;
  void save();
  void save_failure(const Failure& failure);
  void report(const Failure& failure);

  World world_;
  FailureChannel channel_{world_};
  Stopwatch stopwatch_;
  ChosenDevice chosen_;
  Record record_;
  std::filesystem::path file_;        ///< Set once rank 0 has the claim to it.
  std::optional<RecordClaim> claim_;  ///< Rank 0's.
  bool saved_ = false;                ///< The file is now this run's.
  bool finished_ = false;  ///< It is complete, and stays so if the summary cannot be printed.
};

}  // namespace fedbench
