#include "cli/record_text.hpp"

#include <fmt/ranges.h>

#include "cli/figures.hpp"
#include "core/number_text.hpp"
#include "core/terminal_text.hpp"
#include "core/text_table.hpp"
#include "runtime/profiler.hpp"
#include "runtime/study.hpp"
#include "suites/usage.hpp"

namespace fedbench {
namespace {

std::string status_text(const Record& record) {
  if (record.status == RunStatus::failed) return "failed: " + record.error;
  if (record.status == RunStatus::running) return "running, or killed: these results are partial";
  if (record.status == RunStatus::interrupted) {
    return "interrupted: these results are partial, and --resume goes on";
  }
  if (record.status == RunStatus::diverged) return "diverged: no model has finite scores";
  if (record.status == RunStatus::overflow) return "overflow: updates were too large to be summed";
  return std::string(name_of(record.status));
}

std::string device_text(const Record& record) {
  const Table& ranks = record.table("ranks");
  std::string text =
      fmt::format("{} ({}), {}", record.device, ranks.texts("device").at(0), ranks_text(record));
  const Table precision = record.table("provenance").where({{"key", "precision"}});
  if (record.device == "cuda" && precision.rows() > 0) text += ", " + precision.texts("value")[0];
  return text;
}

}  // namespace

std::string ranks_text(const Record& record) {
  std::vector<std::int64_t> counts;
  if (record.measurements.contains("sessions")) counts = record.table("sessions").integers("ranks");
  counts.erase(std::unique(counts.begin(), counts.end()), counts.end());
  if (counts.size() < 2) return counted(record.ranks, "rank");
  return fmt::format("{} ranks", fmt::join(counts, ", then "));
}

std::string record_text(const Record& record, const std::filesystem::path& file) {
  const Suite& suite = find_suite(record.suite);
  std::string text = fmt::format("{}, preset {}\n", suite.name, record.preset);
  std::vector<TextRow> rows{{"data", record.data},
                            {"device", device_text(record)},
                            {"status", status_text(record)},
                            {"time", format_duration(record.wall_seconds)}};
  if (!suite.paper.empty()) rows.insert(rows.begin(), {"paper", std::string(suite.paper)});
  text += align_columns(rows, 2);
  text += '\n';
  for (const std::string& note : record.notes) text += note + '\n';
  text += suite.summarise(record) + '\n' + usage_text(record);
  if (record.synthetic) {
    text += fmt::format("The data is synthetic: these figures {}say nothing about patients.\n",
                        suite.paper.empty() ? "" : "do not reproduce the paper's, and ");
  }
  if (record.measurements.contains("ops")) text += costliest_ops_text(record.table("ops"));
  text += figures_text(record);
  return printable(fmt::format("{}record: {}\ndigest: {}\n", text, file.string(), record.digest()));
}

}  // namespace fedbench
