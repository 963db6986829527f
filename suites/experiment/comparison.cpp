#include "suites/experiment/comparison.hpp"

#include <map>

#include "federation/metrics/paired_test.hpp"
#include "federation/metrics/statistics.hpp"
#include "federation/strategies/strategy.hpp"
#include "suites/experiment/tables.hpp"

namespace fedbench::experiment {
namespace {

constexpr std::array kComparedMetrics{"accuracy", "balanced_accuracy", "auc",
                                      "sensitivity_at_specificity", "calibration_error"};

/// One method's repeats, under one condition and with one choice of settings: rows [first, end) of
/// "runs".
struct Candidate {
  std::size_t first;
  std::size_t end;
  std::string condition;
  std::string method;
  int failed = 0;
  double score = 0;  ///< The mean over the others; the higher, the better.
  /// Each repeat's value, or NaN, by split and metric.
  std::map<std::pair<std::string, std::string>, std::vector<double>> values;
};

std::vector<double> defined(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values;
}

/// For each condition and method, the candidate with the fewest failed repeats, and of those the
/// best. A tie goes to the first.
std::vector<Candidate> choose(const Table& runs, const Settings& settings) {
  const std::size_t repeats = settings.integer("repeats");
  std::vector<Candidate> chosen;
  for (std::size_t first = 0; first < runs.rows(); first += repeats) {
    const Table own = runs.slice(first, first + repeats);
    Candidate next{first, first + repeats, own.texts("condition")[0], own.texts("method")[0]};
    next.failed = static_cast<int>(repeats - std::ranges::count(own.texts("status"), "ok"));
    next.score = merit(settings.text("select.metric"), mean_of(defined(own.reals("validation"))),
                       mean_of(defined(own.reals("validation_loss"))));
    if (chosen.empty() || chosen.back().condition != next.condition ||
        chosen.back().method != next.method) {
      chosen.push_back(next);
    } else if (next.failed == chosen.back().failed ? next.score > chosen.back().score
                                                   : next.failed < chosen.back().failed) {
      chosen.back() = next;
    }
  }
  return chosen;
}

/// The rows of the runs [first, end), in a table that is in the order of the runs.
Table rows_of_runs(const Table& table, std::size_t first, std::size_t end) {
  if (table.rows() == 0) return {};
  const std::vector<std::int64_t>& runs = table.integers("run");
  const auto row_of = [&](std::size_t run) {
    return std::ranges::lower_bound(runs, static_cast<std::int64_t>(run)) - runs.begin();
  };
  return table.slice(row_of(first), row_of(end));
}

void add_values(Candidate& candidate, const Table& of_run) {
  for (const char* split : {"test", "external"}) {
    const Table whole = of_run.where({{"split", split}, {"client", -1}});
    if (whole.rows() == 0) continue;
    for (const char* metric : kComparedMetrics)
      candidate.values[{split, metric}].push_back(whole.reals(metric)[0]);
  }
  const Table test = of_run.where({{"split", "test"}});
  std::vector<double> clients;
  for (std::size_t row = 0; row < test.rows(); ++row) {
    if (test.integers("client")[row] >= 0 && test.integers("n")[row] >= kFewestClientSamples)
      clients.push_back(test.reals("accuracy")[row]);
  }
  candidate.values[{"test", "mean_client"}].push_back(clients.empty() ? kUndefined
                                                                      : mean_of(clients));
  candidate.values[{"test", "worst_client"}].push_back(clients.empty() ? kUndefined
                                                                       : std::ranges::min(clients));
  candidate.values[{"test", "round"}].push_back(test.texts("status")[0] == "ok"
                                                    ? static_cast<double>(test.integers("round")[0])
                                                    : kUndefined);
}

void write_summary(Record& record, const Candidate& candidate) {
  const std::string& tuned = record.table(kRuns).texts("tuned")[candidate.first];
  for (const auto& [place, all] : candidate.values) {
    const std::vector<double> values = defined(all);
    record.results[kSummary].append({{"condition", candidate.condition},
                                     {"method", candidate.method},
                                     {"tuned", tuned},
                                     {"split", place.first},
                                     {"metric", place.second},
                                     {"mean", values.empty() ? kUndefined : mean_of(values)},
                                     {"deviation", deviation_of(values)},
                                     {"repeats", values.size()},
                                     {"failed", candidate.failed}});
  }
}

void write_paired(Record& record, const Candidate& candidate, const Candidate& baseline) {
  for (auto [place, differences] : candidate.values) {
    const auto& [split, metric] = place;
    if (std::ranges::count(kComparedMetrics, metric) == 0) continue;
    std::ranges::transform(differences, baseline.values.at(place), differences.begin(),
                           std::minus());
    differences = defined(differences);
    const auto [mean, low, high, p_value] = paired_test(differences);
    record.results[kPaired].append({{"condition", candidate.condition},
                                    {"method", candidate.method},
                                    {"baseline", baseline.method},
                                    {"split", split},
                                    {"metric", metric},
                                    {"difference", mean},
                                    {"low", low},
                                    {"high", high},
                                    {"p_value", std::isnan(p_value) ? kUndefined : p_value},
                                    {"repeats", differences.size()}});
  }
}

void mark_chosen(Table& table, const std::vector<Candidate>& chosen) {
  if (table.rows() == 0) return;
  std::vector<std::int64_t> marks;
  for (const std::size_t run : table.integers("run")) {
    const auto next = std::ranges::upper_bound(chosen, run, {}, &Candidate::end);
    marks.push_back(next != chosen.end() && next->first <= run ? 1 : 0);
  }
  std::vector<Column> columns = table.columns();
  std::ranges::find(columns, "chosen", &Column::name)->values = std::move(marks);
  table = Table(std::move(columns));
}

/// The model that `predict` takes unless told otherwise: the first strategy's, or else the first
/// baseline's.
void write_product(Record& record) {
  const Table& weights = record.table(kWeights);
  for (const bool any : {false, true}) {
    for (std::size_t row = 0; row < weights.rows(); ++row) {
      if (weights.integers("chosen")[row] == 0 ||
          (!any && find_method(weights.texts("method")[row]).is_baseline()))
        continue;
      record.results["models"] = weights.slice(row, row + 1);
      return;
    }
  }
}

}  // namespace

void withdraw_comparison(Record& record) {
  for (const char* name : {kSummary, kPaired, kPublished, "models"}) record.results.erase(name);
  record.results[kFinal].clear();
}

void compare_runs(Record& record, const Settings& settings) {
  std::vector<Candidate> chosen = choose(record.table(kRuns), settings);
  for (const char* name : {kRuns, kWeights}) mark_chosen(record.results[name], chosen);
  for (Candidate& candidate : chosen) {
    for (std::size_t run = candidate.first; run < candidate.end; ++run) {
      const Table of_run = rows_of_runs(record.table(kCandidates), run, run + 1);
      record.results[kFinal].append_rows(of_run);
      add_values(candidate, of_run);
    }
    write_summary(record, candidate);
  }
  std::string baseline = settings.text("baseline");
  if (baseline.empty())
    baseline = settings.lists("methods", "fedavg") ? "fedavg" : settings.texts("methods").front();
  for (const Candidate& candidate : chosen) {
    if (candidate.method == baseline) continue;
    write_paired(record, candidate, *std::ranges::find_if(chosen, [&](const Candidate& other) {
                   return other.condition == candidate.condition && other.method == baseline;
                 }));
  }
  write_product(record);
}

}  // namespace fedbench::experiment
