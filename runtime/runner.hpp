// Takes one run from its options to its record.
#pragma once

#include <filesystem>
#include <string>

#include "kernels/devices/devices.hpp"
#include "runtime/run_options.hpp"
#include "runtime/run_record.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// The CPUs that a rank needs to keep its GPU fed.
inline constexpr int kCpusForAGpu = 4;

/// Every rank makes one, and executes one run with it. Progress goes to stderr, and a dry run's
/// plan to stdout.
class Runner {
 public:
  explicit Runner(World& world) : world_(world) {}

  /// Throws InputError for bad input, and Interrupted once a signal's checkpoint is saved.
  void execute(RunOptions options);

  [[nodiscard]] RunRecord& record() { return record_; }
  /// What a dry run has found that the run needs.
  [[nodiscard]] const Needs& planned_needs() const { return planned_needs_; }

 private:
  [[nodiscard]] Settings resolve_settings(const RunOptions& options) const;
  void open_device(const std::string& request, const KernelChoice& kernels);
  void describe_machine(const Machine& machine);
  /// It also checks the kernels.
  void introduce(const Machine& machine) const;
  void train(const RunOptions& options, const Settings& settings, int threads);
  void dry_run(const RunOptions& options, const Settings& settings, int threads);

  World& world_;
  RunRecord record_{world_};
  ChosenDevice chosen_;
  Needs planned_needs_;
};

/// Reads the settings and the data, once the settings are found to have an effect.
std::unique_ptr<Study> open_study(RunContext& context);

/// --scratch, or else $TMPDIR or /tmp.
std::filesystem::path scratch_path(const RunOptions& options);
/// Why `folder` is refused as --scratch.
std::string scratch_refusal(const std::filesystem::path& folder, const std::string& obstacle);

}  // namespace fedbench
