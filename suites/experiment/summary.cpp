#include "suites/experiment/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/number_text.hpp"
#include "core/settings.hpp"
#include "suites/experiment/tables.hpp"
#include "suites/imaging/image_data.hpp"

namespace fedbench::experiment {
namespace {

std::string mean_text(double mean, double deviation, int decimals = 3) {
  if (std::isnan(mean)) return "-";
  return fmt::format("{:.{}f}", mean, decimals) +
         (std::isnan(deviation) ? "" : fmt::format(" ± {:.{}f}", deviation, decimals));
}

/// `rows` are one method's in "summary", of one split. A metric that the split lacks is empty.
std::string cell(const Table& rows, const char* metric, int decimals = 3) {
  const Table row = rows.where({{"metric", metric}});
  return row.rows() == 0 ? ""
                         : mean_text(row.reals("mean")[0], row.reals("deviation")[0], decimals);
}

std::string metric_name(std::string metric) {
  std::ranges::replace(metric, '_', ' ');
  return metric == "auc" ? "AUC" : metric;
}

/// Calls add(labels, rows) for each condition and method, with its rows of one split of "summary".
void for_each_method(const Table& summary, const auto& add) {
  for (const std::string& condition : distinct(summary.texts("condition"))) {
    const Table under_condition = summary.where({{"condition", condition}});
    for (const std::string& method : distinct(under_condition.texts("method"))) {
      const Table rows = under_condition.where({{"method", method}});
      add(TextRow{condition, method + (rows.integers("failed")[0] > 0 ? "†" : "")}, rows);
    }
  }
}

TextRow operator+(TextRow left, const TextRow& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

void drop_empty_columns(ResultTable& table) {
  for (std::size_t column = table.rows.front().size(); column-- > 0;) {
    if (!std::all_of(table.rows.begin() + 1, table.rows.end(),
                     [&](const TextRow& row) { return row[column].empty(); }))
      continue;
    for (TextRow& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
    if (column < table.labels) --table.labels;
  }
}

/// "fedavg, local at dirichlet_alpha=0.1": the methods that have a row for which `holds`.
std::string methods_where(const Table& rows, const auto& holds) {
  std::vector<std::string> names;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const std::string& condition = rows.texts("condition")[row];
    if (holds(row))
      names.push_back(rows.texts("method")[row] + (condition.empty() ? "" : " at " + condition));
  }
  return fmt::format("{}", fmt::join(distinct(names), ", "));
}

std::vector<std::string> score_footnotes(const Record& record, const Settings& settings) {
  const std::vector<std::string> classes = distinct(record.table(kClientsTable).texts("class"));
  const int repeats = settings.integer("repeats");
  std::vector<std::string> notes{
      repeats > 1
          ? fmt::format("Means ± standard deviations over {} seeds, on one test set.", repeats)
          : "One seed, so a small difference may be chance.",
      fmt::format("Sensitivity is read off the test ROC curve at {:g}% specificity; {}. ECE is the "
                  "expected calibration error.",
                  100 * settings.real("specificity"),
                  classes.size() == 2 ? fmt::format("\"{}\" is positive", classes[1])
                                      : "it and AUC are means over the classes"),
      "The worst client is the lowest accuracy on a client's own test samples, with its own model "
      "where it has one."};
  const Table own = record.table(kFinal).where({{"split", "test"}});
  int clients = 0;
  int small = 0;
  for (std::size_t row = 0; row < own.rows(); ++row) {
    if (own.integers("client")[row] < 0) continue;
    ++clients;
    small += own.integers("n")[row] < kFewestClientSamples ? 1 : 0;
  }
  if (small > 0) {
    notes.back() += fmt::format(
        " It may be too high: {:.0f}% of the clients have under {} test samples, and are left out.",
        std::ceil(100.0 * small / clients), kFewestClientSamples);
  }
  if (settings.lists("methods", "local"))
    notes.emplace_back(
        "In the other columns, local is the mean of the clients' models, each tested on the whole "
        "set.");
  const Table tested = record.table(kFinal).where({{"split", "test"}, {"client", -1}});
  const std::string constant = methods_where(
      tested, [&](std::size_t row) { return tested.integers("single_class")[row] == 1; });
  if (!constant.empty())
    notes.push_back(fmt::format(
        "One class is predicted for every sample, with at least one seed, by {}.", constant));
  const Table runs = record.table(kRuns).where({{"chosen", 1}});
  const std::string failed =
      methods_where(runs, [&](std::size_t row) { return runs.texts("status")[row] != "ok"; });
  if (!failed.empty())
    notes.push_back(
        fmt::format("† Some or all seeds diverged or overflowed, and are left out: {}.", failed));
  const char* unit = settings.has("sweep.privacy.unit")            ? "the condition's privacy.unit"
                     : record.result_so_far("privacy").has("unit") ? "one training sample"
                                                                   : "one client's data";
  if (runs.has("epsilon"))
    notes.push_back(
        fmt::format("Epsilon is for {} in one run. A method without one is not private.", unit));
  return notes;
}

/// Rounded up, since a guarantee is never printed as stronger than it is.
std::string epsilon_cell(const Record& record, const Table& rows) {
  const Table& runs = record.table(kRuns);
  if (!runs.has("epsilon")) return "";
  const double epsilon = runs.where({{"condition", rows.texts("condition")[0]},
                                     {"method", rows.texts("method")[0]},
                                     {"chosen", 1}})
                             .reals("epsilon")[0];
  return std::isfinite(epsilon) ? fmt::format("{:.2f}", std::ceil(100 * epsilon) / 100) : "none";
}

ResultTable scores_table(const Record& record, const char* split, std::string title) {
  ResultTable table{std::move(title),
                    {{"condition", "method", "epsilon", "accuracy", "balanced", "AUC",
                      "sensitivity", "ECE", "worst client"}},
                    2};
  for_each_method(record.table(kSummary).where({{"split", split}}), [&](const TextRow& labels,
                                                                        const Table& rows) {
    table.rows.push_back(labels + TextRow{epsilon_cell(record, rows), cell(rows, "accuracy"),
                                          cell(rows, "balanced_accuracy"), cell(rows, "auc"),
                                          cell(rows, "sensitivity_at_specificity"),
                                          cell(rows, "calibration_error"),
                                          cell(rows, "worst_client")});
  });
  return table;
}

std::vector<std::string> choice_footnotes(const Record& record, const Settings& settings) {
  const std::string by = metric_name(settings.text("select.metric"));
  const Table runs = record.table(kRuns).where({{"chosen", 1}});
  std::vector<std::string> notes{"Each run's last round was tested."};
  if (settings.text("select.round") == "best") {
    notes = {fmt::format("Each run's round was chosen by its validation {}.", by)};
    if (const int patience = settings.integer("select.patience"); patience > 0)
      notes.push_back(fmt::format("A run stopped {} after its best.", counted(patience, "round")));
    const std::string improving = methods_where(runs, [&](std::size_t row) {
      return runs.texts("status")[row] == "ok" && runs.integers("round")[row] > 0 &&
             runs.integers("selected_round")[row] == runs.integers("round")[row];
    });
    if (!improving.empty())
      notes.push_back(fmt::format(
          "The last round was the best, with at least one seed, so more may help: {}.", improving));
  }
  if (std::ranges::any_of(runs.texts("tuned"),
                          [](const std::string& tuned) { return !tuned.empty(); })) {
    notes.push_back(
        fmt::format("Settings were chosen by the mean validation {} over the seeds.", by));
  }
  return notes;
}

/// The paired comparison on one split and, beside that of the test set, what was chosen.
ResultTable gains_table(const Record& record, const Settings& settings, const std::string& split) {
  const std::string by = settings.text("select.metric");
  const std::string compared = by.ends_with("loss") ? "auc" : by;
  const Table& paired = record.result_so_far(kPaired);
  const bool has_choices = split == "test";
  ResultTable table{"Choices",
                    {{"condition", "method", "settings", "round",
                      fmt::format("{} gain", metric_name(compared)), "95% interval", "p"}},
                    3};
  for_each_method(record.table(kSummary).where({{"split", split}}), [&](const TextRow& labels,
                                                                        const Table& rows) {
    TextRow& cells = table.rows.emplace_back(
        labels + TextRow{has_choices ? rows.texts("tuned")[0] : "",
                         settings.text("select.round") == "best" ? cell(rows, "round", 0) : "", "",
                         "", ""});
    const Table gain = paired.rows() == 0 ? paired
                                          : paired.where({{"condition", labels[0]},
                                                          {"method", rows.texts("method")[0]},
                                                          {"split", split},
                                                          {"metric", compared}});
    if (gain.rows() == 0 || gain.integers("repeats")[0] == 0) return;
    cells[4] = fmt::format("{:+.4f}", gain.reals("difference")[0]);
    if (gain.integers("repeats")[0] > 1)
      cells[5] = fmt::format("{:+.4f} to {:+.4f}", gain.reals("low")[0], gain.reals("high")[0]);
    if (const double p = gain.reals("p_value")[0]; !std::isnan(p))
      cells[6] = p < 0.001 ? "< 0.001" : fmt::format("{:.3f}", p);
  });
  if (has_choices) table.footnotes = choice_footnotes(record, settings);
  if (paired.rows() == 0) return table;
  const std::string& baseline = paired.texts("baseline")[0];
  table.title = has_choices ? fmt::format("Choices, and the gain over {} on the test set", baseline)
                            : fmt::format("The gain over {} at the held-out site", baseline);
  if (settings.integer("repeats") > 1) {
    table.footnotes.emplace_back(
        "The interval and p are a paired t test's over the seeds. They leave out the luck of this "
        "test set, and the number of comparisons.");
  }
  return table;
}

ResultTable published_table(const Table& published) {
  ResultTable table{"Beside the published figures",
                    {{"condition", "method", "metric", "published", "ours", "seeds"}},
                    3};
  for (std::size_t row = 0; row < published.rows(); ++row) {
    const auto figure = [&](const std::string& whose) {
      return mean_text(published.reals(whose)[row], published.reals(whose + "_deviation")[row], 4);
    };
    table.rows.push_back({published.texts("condition")[row], published.texts("method")[row],
                          metric_name(published.texts("metric")[row]), figure("published"),
                          figure("ours"), fmt::to_string(published.integers("repeats")[row])});
  }
  for (const std::string& departures : distinct(published.texts("departures"))) {
    if (!departures.empty()) table.footnotes.push_back(departures);
  }
  table.footnotes.push_back(fmt::format("From {}.", published.texts("source")[0]));
  table.footnotes.push_back(published.texts("selection")[0]);
  return table;
}

}  // namespace

std::vector<ResultTable> result_tables(const Record& record) {
  if (!record.results.contains(kSummary)) return {};
  const Settings settings(record.config);
  std::vector<ResultTable> tables{scores_table(record, "test", "Scores on the test set"),
                                  gains_table(record, settings, "test")};
  tables.front().footnotes = score_footnotes(record, settings);
  if (record.table(kSummary).where({{"split", "external"}}).rows() > 0) {
    tables.push_back(scores_table(record, "external", "Scores at the held-out site"));
    tables.push_back(gains_table(record, settings, "external"));
  }
  if (record.results.contains(kPublished))
    tables.push_back(published_table(record.table(kPublished)));
  for (ResultTable& table : tables) drop_empty_columns(table);
  // With nothing chosen and nothing compared, that table only names the methods.
  std::erase_if(tables,
                [](const ResultTable& table) { return table.rows.front().back() == "method"; });
  return tables;
}

std::string summarise(const Record& record) {
  std::string text;
  for (const ResultTable& table : result_tables(record)) {
    text += fmt::format("\n{}\n{}", table.title, align_columns(table.rows, table.labels));
    for (const std::string& note : table.footnotes) text += note + '\n';
  }
  if (!text.empty()) return text;
  const Table& rounds = record.result_so_far(kRounds);
  return fmt::format(
      "\n{} ended, and the furthest is at round {}. Test scores are shown once all have ended.\n",
      counted(static_cast<double>(record.result_so_far(kRuns).rows()), "run"),
      rounds.rows() == 0 ? 0 : std::ranges::max(rounds.integers("round")));
}

}  // namespace fedbench::experiment
