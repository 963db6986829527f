// The subcommands that take results out of records. They end as those of cli/commands.hpp do.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "record/record.hpp"

namespace fedbench {

struct ReportOptions {
  std::vector<std::string> inputs;  ///< Records, and the JSON of `bench`.
  std::filesystem::path out;
  std::filesystem::path figures;
};
/// The process becomes Python's, so this returns only by throwing.
[[noreturn]] void report_command(const ReportOptions& options);

/// Throws InputError if write_report_folder would replace a page or a table there.
void require_no_report(const std::filesystem::path& folder);
/// For `run --report`: the page and the figures of a finished record, and an experiment's table in
/// each format.
void write_report_folder(const Record& record, const std::filesystem::path& file,
                         const std::filesystem::path& folder);

/// The parser has made sure of exactly one of `csv`, `table`, `models` and `mlflow`.
struct ExportOptions {
  std::filesystem::path record;
  std::filesystem::path csv;
  std::filesystem::path table;
  std::filesystem::path models;
  std::string mlflow;
  std::vector<std::string> picks;  ///< "COLUMN=VALUE", as for `predict`.
  /// Whether to export the models that a DP run's epsilon does not cover.
  bool non_private = false;
  bool force = false;
};
void export_command(const ExportOptions& options);

}  // namespace fedbench
