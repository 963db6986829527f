// The subcommands that take results out of records. They end as those of cli/commands.hpp do.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fedbench {

struct ReportOptions {
  std::vector<std::string> inputs;  ///< Records, and the JSON of `bench`.
  std::filesystem::path out;
  std::filesystem::path figures;
};
/// The process becomes Python's, so this returns only by throwing.
[[noreturn]] void report_command(const ReportOptions& options);

/// The parser has made sure of exactly one of `csv`, `models` and `mlflow`.
struct ExportOptions {
  std::filesystem::path record;
  std::filesystem::path csv;
  std::filesystem::path models;
  std::string mlflow;
  std::vector<std::string> picks;  ///< "COLUMN=VALUE", as for `predict`.
  /// Whether to export the models that a DP run's epsilon does not cover.
  bool non_private = false;
  bool force = false;
};
void export_command(const ExportOptions& options);

}  // namespace fedbench
