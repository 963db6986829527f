#include "cli/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "cli/record_text.hpp"
#include "cli/table_comparison.hpp"
#include "core/terminal_text.hpp"
#include "core/text_table.hpp"
#include "runtime/differences.hpp"
#include "runtime/phase_log.hpp"

namespace fedbench {
namespace {

using TableComparisons = std::map<std::string, TableComparison>;

constexpr std::size_t kMaxCellsShown = 12;

/// A tolerance judges the scores. The other tables follow from the settings, or hold single
/// predictions and choices between near ties.
bool holds_scores(std::string_view table) { return table == "rounds" || table == "final"; }

bool is_complete(const RecordFile& side) { return is_finished(side.record.status); }

std::string heading(char letter, const RecordFile& side) {
  const Record& record = side.record;
  std::string text =
      fmt::format("{}: {}\n   {}, preset {}, {}, {}\n   digest {}\n", letter, side.file.string(),
                  record.suite, record.preset, record.synthetic ? "synthetic data" : record.data,
                  name_of(record.status), side.digest);
  if (!record.measurements.contains("sessions")) return text;
  if (const std::size_t sessions = record.table("sessions").rows(); sessions > 1)
    text += fmt::format("   its times are of {} sessions, on {}\n", sessions, ranks_text(record));
  for (const std::string& changes : record.table("sessions").texts("changes")) {
    if (!changes.empty()) text += fmt::format("   resumed with another fingerprint: {}\n", changes);
  }
  return text;
}

std::string section(std::string_view title, const std::vector<Difference>& differences) {
  if (differences.empty()) return "";
  std::vector<TextRow> rows{{"", "A", "B"}};
  for (const auto& [name, first, second] : differences) rows.push_back({name, first, second});
  return fmt::format("\n{}\n{}", title, align_columns(rows, 3));
}

std::string causes_text(const Record& first, const Record& second) {
  std::vector<Difference> settings;
  std::vector<Difference> harmless;
  for (const Difference& setting : settings_differences(first, second)) {
    (changes_results(first.suite, setting.name) ? settings : harmless).push_back(setting);
  }
  std::ranges::move(circumstance_differences(first, second), std::back_inserter(harmless));
  std::vector<Difference> data;
  (first.data_checksum == second.data_checksum ? harmless : data)
      .push_back({"data", first.data, second.data});
  if (!data.empty()) data.push_back({"checksum", first.data_checksum, second.data_checksum});
  const Difference weights{"model.weights", starting_weights_of(first),
                           starting_weights_of(second)};
  if (!weights.first.empty() && !weights.second.empty() && weights.first != weights.second) {
    data.push_back(weights);
  }
  std::erase_if(harmless, [](const Difference& each) { return each.first == each.second; });

  const std::string causes =
      section("The settings differ:", settings) + section("The data differs:", data) +
      section("The fingerprint differs:", fingerprint_differences(first, second));
  return (causes.empty() ? "\nThe settings, the data and the fingerprint are the same.\n"
                         : causes) +
         section("These differ too, but bear only on time:", harmless);
}

/// Each phase's seconds, summed over the rounds. A round lasts as long as its slowest rank.
std::map<std::string, double> phase_seconds(const Record& record) {
  const Table& timing = record.table("timing");
  if (timing.rows() == 0) return {};
  const auto& phases = timing.texts("phase");
  const auto& rounds = timing.integers("round");
  const auto& seconds = timing.reals("seconds");
  std::map<std::pair<std::string, std::int64_t>, double> slowest;
  for (std::size_t row = 0; row < timing.rows(); ++row) {
    double& time = slowest[{phases[row], rounds[row]}];
    time = std::max(time, seconds[row]);
  }
  std::map<std::string, double> totals;
  for (const auto& [phase_and_round, time] : slowest) {
    if (time > 0) totals[phase_and_round.first] += time;
  }
  return totals;
}

std::string times_text(const Record& first, const Record& second) {
  std::map<std::string, std::array<double, 2>> phases;
  for (const auto& [phase, seconds] : phase_seconds(first)) phases[phase][0] = seconds;
  for (const auto& [phase, seconds] : phase_seconds(second)) phases[phase][1] = seconds;
  std::vector<TextRow> rows{{"phase", "A", "B", "B / A"}};
  const auto add = [&rows](const std::string& name, double left, double right) {
    const auto cell = [](double time) { return time > 0 ? fmt::format("{:.3f}", time) : "-"; };
    rows.push_back({name, cell(left), cell(right),
                    std::min(left, right) >= 1e-3 ? fmt::format("{:.2f}", right / left) : "-"});
  };
  for (const auto& [phase, seconds] : phases) add(phase, seconds[0], seconds[1]);
  add("whole run", first.wall_seconds, second.wall_seconds);
  return "\nSeconds, of each round's slowest rank in that phase:\n" + align_columns(rows);
}

TableComparisons compare_results(const Record& first, const Record& second,
                                 std::optional<double> tolerance) {
  TableComparisons tables;
  for (const Record* record : {&first, &second}) {
    for (const auto& [name, table] : record->results) {
      if (table.rows() == 0 || tables.contains(name)) continue;
      tables[name] =
          compare_tables(name, first.result_so_far(name), second.result_so_far(name), tolerance);
    }
  }
  return tables;
}

std::string gap_text(const TableComparison& table) {
  if (table.largest_gap == 0) return "-";
  return fmt::format("{:.3g} in {}", table.largest_gap, table.largest_gap_column);
}

std::string tables_text(const TableComparisons& tables, bool with_tolerance) {
  std::vector<TextRow> rows{{"table", "in both", "differ", "only A", "only B", "largest gap"}};
  std::string notes;
  for (const auto& [name, table] : tables) {
    rows.push_back({name, fmt::to_string(table.matched), fmt::to_string(table.different),
                    fmt::to_string(table.only_first), fmt::to_string(table.only_second),
                    gap_text(table)});
    if (!table.odd_columns.empty()) {
      notes += fmt::format("Not compared in {}, since the records do not share them: {}.\n", name,
                           fmt::join(table.odd_columns, ", "));
    }
    if (with_tolerance && holds_scores(name) && !table.unjudged_columns.empty()) {
      notes += fmt::format("Different in {}, but not judged by a tolerance: {}.\n", name,
                           fmt::join(table.unjudged_columns, ", "));
    }
  }
  return "\nRows of the results:\n" + align_columns(rows) + notes;
}

/// The table in which the runs part first, if any. At equal rounds, "rounds" says the most.
const TableComparisons::value_type* first_to_differ(const TableComparisons& tables,
                                                    bool only_scores) {
  const auto precedence = [](const TableComparisons::value_type& entry) {
    const std::int64_t round = entry.second.earliest.value().round;
    return std::tuple(round < 0, round, entry.first != "rounds");
  };
  const TableComparisons::value_type* first = nullptr;
  for (const auto& entry : tables) {
    if (!entry.second.earliest || (only_scores && !holds_scores(entry.first))) continue;
    if (first == nullptr || precedence(entry) < precedence(*first)) first = &entry;
  }
  return first;
}

/// Compares the rows of two records of one suite, where their digests do not settle the matter.
Comparison judge_rows(const RecordFile& first, const RecordFile& second,
                      std::optional<double> tolerance) {
  const TableComparisons tables = compare_results(first.record, second.record, tolerance);
  std::string text = tables_text(tables, tolerance.has_value());
  const auto* parting = first_to_differ(tables, tolerance.has_value());
  // What an unfinished run has yet to write is no difference.
  const bool whole = is_complete(first) && is_complete(second);
  if (parting != nullptr && (whole || parting->second.different > 0)) {
    RowDifference row = parting->second.earliest.value();
    if (row.cells.size() > kMaxCellsShown + 1) {
      const std::string rest = fmt::format("and {} more", row.cells.size() - kMaxCellsShown);
      row.cells.resize(kMaxCellsShown);
      row.cells.push_back({rest, "", ""});
    }
    text += section(fmt::format("The first difference{} is in {}{}{}:",
                                tolerance ? " beyond the tolerance" : "", parting->first,
                                row.place.empty() ? "" : ", at ", row.place),
                    row.cells);
  }
  std::size_t different = 0;
  std::size_t scores = 0;
  double gap = 0;
  for (const auto& [name, table] : tables) {
    different += table.different;
    if (!holds_scores(name)) continue;
    scores += table.matched;
    gap = std::max(gap, table.largest_gap);
  }
  const auto verdict = [&text](bool agrees, const std::string& sentence) {
    return Comparison{agrees, fmt::format("{}\n{}\n", text, sentence)};
  };
  if (!whole) {
    const bool neither = is_complete(first) == is_complete(second);
    return verdict(false, fmt::format("UNFINISHED: {} complete. Of the rows in both, {} differ.",
                                      neither ? "neither run is"
                                              : (is_complete(first) ? "B is not" : "A is not"),
                                      different));
  }
  if (!tolerance) return verdict(false, "DIFFERENT: the digests are not equal.");
  if (parting != nullptr || scores == 0) {
    return verdict(false, fmt::format("DIFFERENT: the scores do not agree within {}.", *tolerance));
  }
  return verdict(true, fmt::format("CLOSE: the scores in rounds and final agree within {}; the "
                                   "largest gap is {:.3g}. The weights were not compared.",
                                   *tolerance, gap));
}

}  // namespace

Comparison compare_records(const RecordFile& first, const RecordFile& second,
                           std::optional<double> tolerance) {
  const std::string headings = heading('A', first) + heading('B', second);
  if (first.record.suite != second.record.suite) {
    return {false, printable(headings + "\nDIFFERENT: these are runs of two suites.\n")};
  }
  // Two runs that failed before their first result have equal digests too.
  const bool same = first.digest == second.digest && (is_complete(first) || is_complete(second));
  const Comparison results =
      same ? Comparison{true, "\nSAME: the results and the weights are equal, bit for bit.\n"}
           : judge_rows(first, second, tolerance);
  const bool whole = is_complete(first) && is_complete(second);
  return {results.agrees,
          printable(headings + (whole ? times_text(first.record, second.record) : "") +
                    causes_text(first.record, second.record) + results.text)};
}

}  // namespace fedbench
