#include "cli/export/commands.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "cli/export/export_files.hpp"
#include "cli/export/result_table.hpp"
#include "cli/pick_model.hpp"
#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "datasets/python.hpp"
#include "runtime/private_names.hpp"

namespace fedbench {
namespace {

constexpr std::array kReportFiles{"report.html", "table.csv", "table.md", "table.tex"};

std::vector<std::string> report_libraries() { return {"h5py", "pandas", "matplotlib", "jinja2"}; }

/// The path, written so that Python cannot take it for an option.
std::string as_operand(const std::string& path) {
  return path.starts_with('-') ? "./" + path : path;
}

}  // namespace

void report_command(const ReportOptions& options) {
  std::vector<std::string> words{"report"};
  for (const std::string& input : options.inputs) words.push_back(as_operand(input));
  words.insert(words.end(), {"--out", as_operand(options.out)});
  if (!options.figures.empty()) {
    words.insert(words.end(), {"--figures", as_operand(options.figures)});
  }
  become_report_package(report_libraries(), words);
}

void require_no_report(const std::filesystem::path& folder) {
  for (const char* name : kReportFiles) {
    if (std::error_code absent; !std::filesystem::exists(folder / name, absent)) continue;
    throw InputError("{} exists: give --report another folder, or --force",
                     (folder / name).string());
  }
}

void write_report_folder(const Record& record, const std::filesystem::path& file,
                         const std::filesystem::path& folder) {
  std::vector<ExportFile> tables;
  for (const char* name : std::span(kReportFiles).subspan(1)) {
    if (record.suite == "experiment") tables.push_back(result_table_file(record, name));
  }
  write_export(tables, folder, true, path_for_this_user(record.data));
  fmt::print("{}", report_package_output(report_libraries(), {"report", as_operand(file), "--out",
                                                              as_operand(folder / kReportFiles[0]),
                                                              "--figures", as_operand(folder)}));
}

void export_command(const ExportOptions& options) {
  if (!options.mlflow.empty()) {
    become_report_package({"h5py", "pandas", "mlflow"},
                          {"mlflow", as_operand(options.record), as_operand(options.mlflow)});
  }
  Record record = read_record(options.record);
  if (!is_finished(record.status)) {
    fmt::print(stderr, "The run's status is {}: its results are partial.\n",
               name_of(record.status));
  }
  if (record.synthetic) fmt::print(stderr, "The run's data is synthetic.\n");
  const std::filesystem::path data = path_for_this_user(record.data);
  const std::string digest = record.digest();  // Before the tables change.
  leave_out_released_names(record);
  if (!options.table.empty()) {
    const std::filesystem::path folder =
        options.table.has_parent_path() ? options.table.parent_path() : ".";
    return write_export({result_table_file(record, options.table.filename())}, folder,
                        options.force, data);
  }
  if (options.models.empty())
    return write_export(table_files(record, digest), options.csv, options.force, data);
  fmt::print(stderr, "{}", printable(pick_model(record, options.picks)));
  write_export(model_files(record, WeightStore(options.record), digest, options.non_private),
               options.models, options.force, data);
}

}  // namespace fedbench
