#include "suites/strategies/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "core/text_table.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/strategies/results.hpp"
#include "suites/strategies/study_data.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench::strategies {
namespace {

/// More clients than this are shown together. The record has each one's rows all the same.
constexpr std::int64_t kMaxClientsShown = 6;

/// The clients' test splits, and last the outsiders.
std::vector<TestSet> test_sets(const Table& counts) {
  const std::int64_t clients = std::ranges::max(counts.integers("client")) + 1;
  std::vector<TestSet> sets;
  if (clients > kMaxClientsShown) sets.push_back({"all clients", "test", kServer});
  for (std::int64_t client = 0; clients <= kMaxClientsShown && client < clients; ++client) {
    sets.push_back({fmt::format("client {}", client), "test", client});
  }
  sets.push_back({"external test", std::string(kExternalTest), kServer});
  return sets;
}

/// The first seed's images of the set's owner, in one pass: there may be a million rows.
TextRow image_counts(const Table& counts, const std::string& distribution, const TestSet& set) {
  const bool pooled = set.split != kExternalTest && set.client == kServer;
  const auto& [repeat, client, label, n] =
      std::tie(counts.integers("repeat"), counts.integers("client"), counts.integers("label"),
               counts.integers("n"));
  const auto& [distributions, split] =
      std::tie(counts.texts("distribution"), counts.texts("split"));
  std::vector<std::int64_t> by_class(std::ranges::max(label) + 1);
  std::vector<std::int64_t> by_split(set.split == kExternalTest ? 1 : kSplitNames.size());
  std::map<std::string_view, std::int64_t> by_quality;
  if (counts.has("good")) by_quality = {{"good", 0}, {"usable", 0}, {"reject", 0}};
  for (std::size_t row = 0; row < counts.rows(); ++row) {
    if (repeat[row] != 0 || distributions[row] != distribution) continue;
    if (pooled ? client[row] == kServer : client[row] != set.client) continue;
    by_class.at(label[row]) += n[row];
    by_split.at((std::ranges::find(kSplitNames, split[row]) - kSplitNames.begin()) %
                by_split.size()) += n[row];
    for (auto& [grade, total] : by_quality) total += counts.integers(grade)[row];
  }
  TextRow cells{distribution, set.name, fmt::format("{}", fmt::join(by_split, " / ")),
                fmt::format("{}", fmt::join(by_class, " / "))};
  if (!by_quality.empty()) {
    cells.push_back(fmt::format("{} / {} / {}", by_quality["good"], by_quality["usable"],
                                by_quality["reject"]));
  }
  return cells;
}

/// The paper's Table 1.
std::string image_table(const Table& counts, const std::vector<TestSet>& sets) {
  std::vector<TextRow> rows{{"", "", "train / val / test",
                             fmt::format("{}", fmt::join(distinct(counts.texts("class")), " / ")),
                             counts.has("good") ? "Good / Usable / Reject" : ""}};
  for (const std::string& distribution : distinct(counts.texts("distribution"))) {
    for (const TestSet& set : sets) rows.push_back(image_counts(counts, distribution, set));
  }
  const bool repeated = std::ranges::max(counts.integers("repeat")) > 0;
  return fmt::format("\nImages{}\n{}", repeated ? ", with the first seed" : "",
                     align_columns(rows, 2));
}

std::string described(const std::string& distribution) {
  if (distribution == "hd") return "hd, where clients differ in their share of positives";
  return distribution == "qd" ? "qd, where clients differ in image quality" : distribution;
}

/// The paper's Table 2. The external test set comes first, with the costs.
std::string score_table(const Results& results, std::vector<TestSet> sets,
                        const std::string& distribution, const std::string& filter,
                        const std::vector<std::string>& classes) {
  std::ranges::rotate(sets, sets.end() - 1);
  std::vector<TextRow> rows{{"tested on", "method", "accuracy ", "precision ", "recall ", "F1 ",
                             "specificity ", "AUC ", "fit time", "sent"}};
  for (const TestSet& set : sets) {
    std::string heading = set.name;
    for (const std::string& variant : results.variants()) {
      const Repeats repeats = results.find(variant, distribution, filter);
      if (repeats.empty()) continue;
      TextRow& cells = rows.emplace_back(TextRow{std::exchange(heading, ""), variant});
      for (const char* metric : {"accuracy", "precision", "recall", "f1", "specificity", "auc"}) {
        cells.push_back(results.cell(repeats, set, metric));
      }
      if (set.split != kExternalTest) continue;
      cells.push_back(results.fit_time(repeats));
      cells.push_back(results.bytes_sent(repeats));
    }
  }
  if (rows.size() == 1) return "";
  return fmt::format(
      "\nScores under {}, trained {} ({})\n{}", described(distribution),
      filter == kRejectFilter ? "without the images graded Reject" : "on images of any quality",
      classes.size() == 2 ? fmt::format("\"{}\" is positive", classes[1]) : "macro averages",
      align_columns(rows, 2));
}

/// The paper's Table 3.
std::string accuracy_table(const Results& results, const std::vector<TestSet>& sets,
                           const std::vector<std::string>& distributions,
                           const std::vector<std::string>& filters) {
  std::vector<TextRow> rows{{"", ""}, {"method", "filter"}};
  for (const std::string& distribution : distributions) {
    for (const TestSet& set : sets) rows[1].push_back(set.name + ' ');
    rows[1].emplace_back("AUC ");
    rows[0].resize(rows[1].size(), distribution + ' ');
  }
  for (const std::string& variant : results.variants()) {
    for (const std::string& filter : filters) {
      TextRow cells{variant, filter};
      bool any = false;
      for (const std::string& distribution : distributions) {
        const Repeats repeats = results.find(variant, distribution, filter);
        any |= !repeats.empty();
        for (const TestSet& set : sets) cells.push_back(results.cell(repeats, set, "accuracy"));
        cells.push_back(results.cell(repeats, sets.back(), "auc"));
      }
      if (any) rows.push_back(std::move(cells));
    }
  }
  return "\nAccuracy on each test set, and AUC on the external one\n" + align_columns(rows, 2);
}

}  // namespace

std::string summarise(const Record& record) {
  const Table& counts = record.result_so_far(kClientsTable);
  const Table& runs = record.result_so_far(kRuns);
  if (counts.rows() == 0) return "No method has finished.\n";
  const std::vector<TestSet> sets = test_sets(counts);
  std::string text = image_table(counts, sets);
  if (runs.rows() == 0) return text + "\nNo method has finished.\n";

  const Results results(record);
  const std::vector<std::string> distributions = distinct(counts.texts("distribution"));
  const std::vector<std::string> filters = distinct(runs.texts("filter"));
  const std::vector<std::string> classes = distinct(counts.texts("class"));
  for (const std::string& distribution : distributions) {
    text += score_table(results, sets, distribution, filters.front(), classes);
  }
  text += accuracy_table(results, sets, distributions, filters);
  const std::string footnotes = results.footnotes();
  return footnotes.empty() ? text : text + '\n' + footnotes;
}

}  // namespace fedbench::strategies
