// The files of `export --csv` and `export --models`.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "record/record.hpp"
#include "record/weight_store.hpp"

namespace fedbench {

struct ExportFile {
  std::string name;
  /// Made on demand, so that one large file at a time is in memory.
  std::function<std::string()> content;
};

/// Each table as CSV, the root attributes and the settings. They refer to the arguments.
std::vector<ExportFile> table_files(const Record& record, std::string_view digest);

/// The final weights, an index of them, and how to load them. Throws InputError if there are none,
/// or if one is missing or damaged. A DP run's baselines need `non_private`.
std::vector<ExportFile> model_files(const Record& record, const WeightStore& store,
                                    std::string_view digest, bool non_private);

/// Makes the folder, and prints each file's path. Unless `force`, it writes nothing if one exists.
/// It never replaces the run's `data`.
void write_export(const std::vector<ExportFile>& files, const std::filesystem::path& folder,
                  bool force, const std::filesystem::path& data);

}  // namespace fedbench
