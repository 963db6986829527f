// The subcommands, each defined in NAME_command.cpp. A command prints its results to stdout and
// returns, or throws: main turns CheckFailed into exit code 1, InputError into 2 and the rest
// into 3.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/run_options.hpp"
#include "suites/micro/options.hpp"

namespace fedbench {

inline constexpr int kMaxPlannedRanks = 100'000;

// `run` is the class RunCommand, since its ranks and record must outlive an exception.
class RunCommand;
class World;

struct CompareOptions {
  std::filesystem::path first;
  std::filesystem::path second;
  std::optional<double> tolerance;
};
/// Whether the records agree; main turns false into exit code 1.
bool compare_command(const CompareOptions& options);

struct RerunOptions {
  std::filesystem::path record;
  /// What was typed. The record gives the rest, and the device if that is empty.
  RunOptions run{.device = ""};
  std::optional<double> tolerance;
};
/// Returns compare_command's verdict on rank 0, and true on the other ranks.
bool rerun_command(const RerunOptions& options, RunCommand& run);

struct ScoreOptions {
  std::filesystem::path baseline;
  double tolerance = 0.1;
  bool json = false;
  std::vector<std::string> assignments;
  std::string device = "auto";
  int threads = 0;  ///< The option --threads, as in RunOptions.
};
/// On rank 0, whether the score is valid and meets its baseline. True on the others.
bool score_command(const ScoreOptions& options, const World& world);

struct SlurmOptions {
  RunOptions run;
  int nodes = 1;
  int gpus = 0;            ///< GPUs on each node.
  int ranks_per_node = 0;  ///< 0 is one for each GPU, or one.
  std::string partition;
  std::string account;
  std::string time = "1:00:00";
  int warning_seconds = 0;  ///< 0 follows from the time.
  std::string launcher = "srun";
  bool no_dry_run = false;
};
void slurm_command(const SlurmOptions& options);

struct ShowOptions {
  std::filesystem::path record;
  bool json = false;
  bool no_tables = false;
};
void show_command(const ShowOptions& options);

struct ListOptions {
  std::string suite;  ///< If given, its preset is printed as a config file.
  std::string preset = "smoke";
  bool reference = false;  ///< Print docs/settings.md.
};
void list_command(const ListOptions& options);

struct VerifyOptions {
  std::string device = "auto";
  micro::Selection selection;
  bool json = false;
};
/// On rank 0, whether every case passed on every rank. True on the others.
bool verify_command(const VerifyOptions& options, const World& world);

/// The parser has made sure of either `run` or `weights`.
struct PredictOptions {
  std::string model;
  std::filesystem::path weights;
  std::optional<int> size;
  std::optional<double> width;
  std::vector<std::string> assignments;  ///< The ensemble's settings data.*.
  std::filesystem::path run;
  std::vector<std::string> picks;  ///< "COLUMN=VALUE", of the run's table "weights".
  std::string device = "auto";
  std::filesystem::path images;
};
void predict_command(const PredictOptions& options);

using BenchOptions = micro::BenchRequest;
/// On rank 0, whether the times meet their baseline. True on the others.
bool bench_command(const BenchOptions& options, const World& world);

}  // namespace fedbench
