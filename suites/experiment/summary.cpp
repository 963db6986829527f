#include "suites/experiment/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

/// `rows` are one method's in "summary", of one split.
std::string cell(const Table& rows, const char* metric, int decimals = 3) {
  const Table row = rows.where({{"metric", metric}});
  return mean_text(row.reals("mean")[0], row.reals("deviation")[0], decimals);
}

std::string metric_name(const std::string& metric) {
  return metric == "auc" ? "AUC" : metric == "balanced_accuracy" ? "balanced accuracy" : metric;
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

std::vector<std::string> score_footnotes(const Record& record, const Settings& settings) {
  const std::vector<std::string> classes = distinct(record.table(kClientsTable).texts("class"));
  const int repeats = settings.integer("repeats");
  std::vector<std::string> notes{
      repeats > 1 ? fmt::format("Means ± standard deviations over {} seeds.", repeats)
                  : "One seed, so a small difference may be chance: set repeats.",
      fmt::format("Sensitivity is read off the test ROC curve at {:g}% specificity; {}. ECE is the "
                  "expected calibration error.",
                  100 * settings.real("specificity"),
                  classes.size() == 2 ? fmt::format("\"{}\" is positive", classes[1])
                                      : "it and AUC are means over the classes"),
      "The worst client is the lowest accuracy on a client's own test samples, if it has 10 or "
      "more, with its own model where it has one."};
  if (settings.lists("methods", "local"))
    notes.emplace_back(
        "Elsewhere, local is the mean of the clients' models, each tested on the whole set.");
  const Table failed = record.table(kRuns).where({{"chosen", 1}});
  for (std::size_t row = 0; row < failed.rows(); ++row) {
    if (failed.texts("status")[row] == "ok") continue;
    const std::string& condition = failed.texts("condition")[row];
    notes.push_back(fmt::format("† {} has no scores for repeat {}{}: {} in round {}.",
                                failed.texts("method")[row], failed.integers("repeat")[row],
                                condition.empty() ? "" : " at " + condition,
                                failed.texts("status")[row], failed.integers("round")[row]));
  }
  return notes;
}

ResultTable scores_table(const Table& summary, std::string title, bool has_clients) {
  ResultTable table{std::move(title),
                    {{"condition", "method", "accuracy", "balanced", "AUC", "sensitivity", "ECE",
                      "worst client"}},
                    2};
  for_each_method(summary, [&](const TextRow& labels, const Table& rows) {
    table.rows.push_back(
        labels + TextRow{cell(rows, "accuracy"), cell(rows, "balanced_accuracy"), cell(rows, "auc"),
                         cell(rows, "sensitivity_at_specificity"), cell(rows, "calibration_error"),
                         has_clients ? cell(rows, "worst_client") : ""});
  });
  return table;
}

ResultTable choices_table(const Record& record, const Settings& settings) {
  const std::string by = settings.text("select.metric");
  const std::string compared = by == "loss" ? "accuracy" : by;
  const Table& paired = record.result_so_far(kPaired);
  const bool keeps_best = settings.text("select.round") == "best";
  ResultTable table{"Choices",
                    {{"condition", "method", "settings", "round",
                      fmt::format("{} gain", metric_name(compared)), "95% interval", "p"}},
                    3};
  bool tunes = false;
  for_each_method(record.table(kSummary).where({{"split", "test"}}), [&](const TextRow& labels,
                                                                         const Table& rows) {
    tunes |= !rows.texts("tuned")[0].empty();
    TextRow& cells = table.rows.emplace_back(
        labels +
        TextRow{rows.texts("tuned")[0], keeps_best ? cell(rows, "round", 0) : "", "", "", ""});
    const Table gain = paired.rows() == 0 ? paired
                                          : paired.where({{"condition", labels[0]},
                                                          {"method", rows.texts("method")[0]},
                                                          {"metric", compared}});
    if (gain.rows() == 0 || gain.integers("repeats")[0] == 0) return;
    cells[4] = fmt::format("{:+.3f}", gain.reals("difference")[0]);
    if (gain.integers("repeats")[0] > 1)
      cells[5] = fmt::format("{:+.3f} to {:+.3f}", gain.reals("low")[0], gain.reals("high")[0]);
    if (const double p = gain.reals("p_value")[0]; !std::isnan(p))
      cells[6] = p < 0.001 ? "< 0.001" : fmt::format("{:.3f}", p);
  });
  table.footnotes.push_back(
      keeps_best ? fmt::format("Each run's round was chosen by its validation {}.", metric_name(by))
                 : "Each run's last round was tested.");
  if (tunes)
    table.footnotes.push_back(fmt::format(
        "Settings were chosen by the mean validation {} over the seeds.", metric_name(by)));
  if (paired.rows() == 0) return table;
  table.title =
      fmt::format("Choices, and the gain over {} on the test set", paired.texts("baseline")[0]);
  if (settings.integer("repeats") > 1) {
    table.footnotes.emplace_back(
        "The interval and p are a paired t test's over the seeds. They leave out the chance in a "
        "fixed test set, and the number of comparisons.");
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
  table.footnotes = {fmt::format("From {}.", published.texts("source")[0]),
                     published.texts("selection")[0]};
  for (const std::string& departures : distinct(published.texts("departures"))) {
    if (!departures.empty()) table.footnotes.push_back(departures);
  }
  return table;
}

}  // namespace

std::vector<ResultTable> result_tables(const Record& record) {
  if (!record.results.contains(kSummary)) return {};
  const Settings settings(record.config);
  const Table& summary = record.table(kSummary);
  std::vector<ResultTable> tables{
      scores_table(summary.where({{"split", "test"}}), "Scores on the test set", true)};
  tables.front().footnotes = score_footnotes(record, settings);
  if (const Table external = summary.where({{"split", "external"}}); external.rows() > 0) {
    tables.push_back(scores_table(external, "Scores at the held-out site", false));
  }
  tables.push_back(choices_table(record, settings));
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
