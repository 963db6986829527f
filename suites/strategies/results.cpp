#include "suites/strategies/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/number_text.hpp"
#include "federation/metrics/statistics.hpp"
#include "suites/strategies/study_data.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench::strategies {
namespace {

/// The table's real columns are the hyperparameters, and those of privacy, which are the same in
/// all runs of a method.
std::vector<std::string> name_variants(const Table& runs) {
  std::vector<std::string> names = runs.texts("method");
  for (const Column& column : runs.columns()) {
    const auto* values = std::get_if<std::vector<double>>(&column.values);
    if (values == nullptr) continue;
    std::map<std::string, double> first;
    std::map<std::string, bool> varies;
    for (std::size_t run = 0; run < names.size(); ++run) {
      const std::string& method = runs.texts("method")[run];
      const double value = (*values)[run];
      varies[method] |= !std::isnan(value) && first.emplace(method, value).first->second != value;
    }
    for (std::size_t run = 0; run < names.size(); ++run) {
      if (!varies[runs.texts("method")[run]]) continue;
      names[run] += fmt::format(" {}={}", column.name, (*values)[run]);
    }
  }
  return names;
}

}  // namespace

Results::Results(const Record& record)
    : runs_(record.table(kRuns)),
      final_(record.table(kFinal)),
      costs_(record.table(kCosts)),
      variant_of_run_(name_variants(runs_)) {
  if (costs_.rows() != runs_.rows()) throw InputError("the record's costs do not match its runs");
  for (std::size_t run = 0; run < runs_.rows(); ++run) {
    repeats_[{variant_of_run_[run], runs_.texts("distribution")[run], runs_.texts("filter")[run]}]
        .push_back(run);
  }
  for (std::size_t row = 0; row < final_.rows(); ++row) {
    const std::string& split = final_.texts("split")[row];
    const std::int64_t client = split == kExternalTest ? kServer : final_.integers("client")[row];
    std::size_t& best =
        final_rows_.try_emplace({final_.integers("run")[row], split, client}, row).first->second;
    if (final_.reals("accuracy")[row] > final_.reals("accuracy")[best]) best = row;
  }
}

Repeats Results::find(const std::string& variant, const std::string& distribution,
                      const std::string& filter) const {
  const auto found = repeats_.find({variant, distribution, filter});
  return found == repeats_.end() ? Repeats{} : found->second;
}

bool Results::diverged(std::size_t run) const { return runs_.texts("status")[run] != "ok"; }

std::string Results::cell(const Repeats& repeats, const TestSet& set,
                          std::string_view metric) const {
  std::vector<double> values;
  bool any_diverged = false;
  bool one_class = false;
  for (const std::size_t run : repeats) {
    any_diverged |= diverged(run);
    const auto row = final_rows_.find({runs_.integers("run")[run], set.split, set.client});
    if (diverged(run) || row == final_rows_.end()) continue;
    one_class |= final_.integers("single_class")[row->second] == 1;
    const double value = final_.reals(metric)[row->second];
    if (!std::isnan(value)) values.push_back(value);
  }
  if (values.empty() && any_diverged && !one_class)
    return runs_.texts("status")[repeats.front()] + ' ';
  std::string text = values.empty() ? "-" : fmt::format("{:.3f}", mean_of(values));
  if (values.size() > 1) text += fmt::format(" ±{:.3f}", deviation_of(values));
  if (any_diverged) text += "†";
  return text + (one_class ? "*" : any_diverged ? "" : " ");
}

std::string Results::fit_time(const Repeats& repeats) const {
  std::vector<double> seconds;
  for (const std::size_t run : repeats) seconds.push_back(costs_.reals("fit_seconds")[run]);
  const double mean = mean_of(seconds);
  return mean < 60 ? fmt::format("{:.2f} s", mean) : format_duration(mean);
}

std::string Results::bytes_sent(const Repeats& repeats) const {
  std::vector<double> bytes;
  for (const std::size_t run : repeats) {
    bytes.push_back(static_cast<double>(costs_.integers("bytes_to_server")[run]) +
                    static_cast<double>(costs_.integers("bytes_to_clients")[run]));
  }
  const double mean = mean_of(bytes);
  if (mean == 0) return "0";
  return mean < 1e9 ? fmt::format("{:.2f} MB", mean / 1e6) : fmt::format("{:.2f} GB", mean / 1e9);
}

std::string Results::footnotes() const {
  std::string text;
  const auto repeats = static_cast<int>(distinct(runs_.integers("repeat")).size());
  if (repeats > 1) {
    text += fmt::format("Figures are means ± standard deviations over {} seeds.\n", repeats);
  }
  if (std::ranges::count(runs_.texts("method"), "local") > 0) {
    text +=
        "On the external test set, local is the most accurate of the clients' models, as in the "
        "paper.\n";
  }
  const auto flagged = [&](const auto& entry) {
    return std::get<1>(entry.first) != "val" && final_.integers("single_class")[entry.second] == 1;
  };
  if (std::ranges::any_of(final_rows_, flagged)) {
    text += fmt::format("* One class is predicted for every image{}.\n",
                        repeats > 1 ? ", with at least one seed" : "");
  }
  std::string divergences;
  for (std::size_t run = 0; run < runs_.rows(); ++run) {
    if (!diverged(run)) continue;
    divergences += fmt::format(
        "{} ({}, filter {}{}) {} in round {}.\n", variant_of_run_[run],
        runs_.texts("distribution")[run], runs_.texts("filter")[run],
        repeats > 1 ? fmt::format(", repeat {}", runs_.integers("repeat")[run]) : "",
        runs_.texts("status")[run] == "overflow" ? "sent an update too large for the exact sum"
                                                 : "diverged",
        runs_.integers("round")[run]);
  }
  if (repeats > 1 && !divergences.empty()) text += "† Without the seeds that have no scores.\n";
  return text + divergences;
}

}  // namespace fedbench::strategies
