// What `fedbench run` is asked for, and the settings that follow from that.
#pragma once

#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/settings.hpp"

namespace fedbench {

/// Each field is the command's option of that name; `assignments` are those of --set.
struct RunOptions {
  std::string suite;
  std::string preset;  ///< If empty, see preset_of.
  std::filesystem::path config;
  std::vector<std::string> assignments;
  std::filesystem::path data;
  std::optional<std::string> seed;
  std::string device = "auto";
  int threads = 0;  ///< 0 shares the cores among the ranks of a node.
  std::filesystem::path scratch;
  std::filesystem::path out;
  bool force = false;
  bool resume = false;
  bool weak = false;  ///< See resolve_weak_scaling.
  std::filesystem::path profile;
  std::filesystem::path report;
  bool dry_run = false;
  int planned_ranks = 0;           ///< A dry run's ranks; 0 is those that were started.
  std::filesystem::path repeated;  ///< For `rerun`: the original record.
  /// For `rerun`: data with another checksum is refused. Empty accepts any.
  std::string required_checksum;
  std::string required_weights;        ///< For `rerun`: what starting_weights_of must give.
  bool repeats_first_readers = false;  ///< See has_first_readers.
  std::FILE* progress = stderr;        ///< Null for none.
  /// The hashes of strategies whose code is no part of the program, by name, for the fingerprint.
  std::map<std::string, std::string> strategy_sources;
};
/// If the options name none: that of the record to resume, or else the suite's usual one for real
/// data and `smoke` for none.
std::string preset_of(const RunOptions& options);

/// The preset, under the config file, the assignments and the seed, and checked.
Settings layered_settings(const RunOptions& options);

}  // namespace fedbench
