#pragma once

#include <string>

#include "cli/commands.hpp"
#include "cli/failure.hpp"
#include "cli/record_keeper.hpp"
#include "kernels/devices/devices.hpp"
#include "mpi/world.hpp"
#include "suites/suite.hpp"

namespace fedbench {

/// Puts in the record what was asked for, which a run and its dry run hold a resumed record to.
void describe_request(Record& record, const RunOptions& options, const Settings& settings);
/// Why `folder` is refused as --scratch.
std::string scratch_refusal(const std::filesystem::path& folder, const std::string& obstacle);

/// `fedbench run`. Making one starts MPI.
class RunCommand {
 public:
  /// Returns false, on rank 0, if every model has diverged.
  bool execute(RunOptions options);
  /// Reports what `execute` threw, once for all ranks, and marks the record as failed. If some rank
  /// has not failed, this ends every rank and does not return.
  void fail(const Failure& failure);

  [[nodiscard]] const std::filesystem::path& written_file() const { return keeper_.written_file(); }
  [[nodiscard]] const World& world() const { return world_; }

 private:
  [[nodiscard]] std::string resolve_preset(const RunOptions& options) const;
  [[nodiscard]] Settings resolve_settings(const RunOptions& options) const;
  [[nodiscard]] std::filesystem::path resolve_data(const std::filesystem::path& given) const;
  void dry_run(const RunOptions& options, const Suite& suite, const Settings& settings, int threads,
               const std::filesystem::path& scratch);
  void open_device(const std::string& request, const KernelChoice& kernels);
  void describe_machine(const StreamOptions& stream_options, int threads);
  /// It also checks the kernels.
  void introduce_run(Progress& progress, const StreamOptions& stream_options, int threads) const;
  [[nodiscard]] bool conclude(Progress& progress) const;
  void report(const Failure& failure);

  World world_;
  FailureChannel channel_{world_};
  RecordKeeper keeper_{world_};
  ChosenDevice chosen_;
};

}  // namespace fedbench
