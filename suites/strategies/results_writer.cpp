#include "suites/strategies/results_writer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include "federation/aggregation/privacy_accountant.hpp"
#include "federation/metrics/metrics.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench::strategies {
namespace {

constexpr std::array kTablesByRun{kRounds, kFinal, kRuns, kWeights, kCosts};

struct Scored {
  std::vector<std::int32_t> labels;
  std::vector<float> probabilities;
};

/// A class has a precision only if it is predicted.
bool predicts_one_class(const Metrics& metrics) {
  const auto predicted = [](const Scores& scores) { return !std::isnan(scores.precision); };
  return metrics.n > 1 && std::ranges::count_if(metrics.per_class, predicted) == 1;
}

Row score_columns(int client, std::string_view split, const Metrics& metrics) {
  return Row{{"client", client}, {"split", split}, {"single_class", predicts_one_class(metrics)}} +
         metric_columns(metrics);
}

/// The lower, the more that a method's model is what the study was run for.
int standing_of(const Method& method) {
  if (!method.is_baseline()) return 0;
  if (method.kind == MethodKind::central) return 1;
  return method.kind == MethodKind::local ? 2 : 3;
}

}  // namespace

/// Every hyperparameter is a column, whichever methods are run.
Row ResultsWriter::axes_of(std::size_t run) const {
  const RunPlace& place = design_.places[run];
  const Division& division = design_.divisions[place.division];
  Row axes{{"run", run},
           {"method", place.variant->method->name},
           {"model", design_.model.architecture},
           {"distribution", division.distribution},
           {"filter", place.filter},
           {"repeat", division.repeat}};
  Hyperparameters all = place.variant->hyperparameters;
  for (const Method& method : methods()) {
    for (const auto& [name, usual] : method.defaults) all.emplace(name, kUndefined);
  }
  for (const auto& [name, value] : all) axes.emplace_back(name, value);
  return axes;
}

void ResultsWriter::write(const RoundReport& report) {
  const Row axes = axes_of(report.run);
  const Row in_round = axes + Row{{"round", report.round}};
  for (const ClientTraining& client : report.trained) {
    const bool finite = std::isfinite(client.loss);
    const Metrics metrics{.diverged = !finite,
                          .n = client.images,
                          .loss = finite ? client.loss : kUndefined,
                          .per_class = std::vector<Scores>(design_.model.classes)};
    by_run_[report.run].tables[kRounds].append(
        in_round + score_columns(client.client, kSplitNames.front(), metrics));
  }
  write_scores(report, in_round);
  if (report.last) write_ending(report, axes);
}

void ResultsWriter::write_scores(const RoundReport& report, const Row& axes) {
  const RoundPlan& plan = design_.plan;
  std::map<std::pair<std::string_view, int>, Scored> by_split_and_client;
  for (const ShardScore& score : report.scores) {
    const ScoredShard& shard = plan.runs[report.run].scored[score.scored];
    const auto add_to = [&](int client) {
      Scored& scored = by_split_and_client[{design_.split_of_shard[shard.shard], client}];
      for (const std::int32_t image : plan.shards[shard.shard]) {
        scored.labels.push_back(plan.dataset.samples[image].label);
      }
      scored.probabilities.insert(scored.probabilities.end(), score.probabilities.begin(),
                                  score.probabilities.end());
    };
    add_to(shard.client == kServer ? score.model : kServer);
    if (shard.client != kServer) add_to(shard.client);
  }
  auto& tables = by_run_[report.run].tables;
  for (const auto& [place, scored] : by_split_and_client) {
    const Metrics metrics = measure({scored.labels, scored.probabilities, design_.model.classes});
    const Row row = axes + score_columns(place.second, place.first, metrics);
    tables[kRounds].append(row);
    if (report.last) tables[kFinal].append(row);
    const std::string& method = plan.runs[report.run].method;
    // Of several runs of the method, the first alone counts, and not the luckiest.
    if (place.second == kServer && target_.is_for(method, place.first) &&
        &*std::ranges::find(plan.runs, method, &MethodRun::method) == &plan.runs[report.run]) {
      target_.reach(context_, report.round, {&metrics, 1});
    }
  }
}

void ResultsWriter::write_ending(const RoundReport& report, const Row& axes) {
  RunRows& rows = by_run_[report.run];
  const MethodRun& run = design_.plan.runs[report.run];
  Row ending{{"round", report.round}, {"status", report.diverged ? "diverged" : "ok"}};
  if (run.privacy.enabled() && !design_.places[report.run].variant->method->is_baseline()) {
    ending.emplace_back("epsilon", privacy_spent(run.privacy, rounds_of(run)).epsilon);
    ending.emplace_back("delta", run.privacy.delta);
  }
  rows.tables[kRuns].append(axes + ending);
  rows.tables[kCosts].append(axes + Row{{"fit_seconds", report.fit_seconds},
                                        {"training_seconds", report.training_seconds},
                                        {"bytes_to_server", report.bytes_to_server},
                                        {"bytes_to_clients", report.bytes_to_clients}});
  for (const SavedModel& model : report.models) {
    rows.tables[kWeights].append(axes + Row{{"client", model.client},
                                            {"classes", design_.model.classes},
                                            {"input_size", design_.model.input_size},
                                            {"width", design_.model.width},
                                            {"vote", 1.0},
                                            {"sha256", model.hash}});
  }
  if (!report.models.empty()) rows.first_model = report.models.front().hash;
}

void ResultsWriter::take_up(const Record& record) {
  for (const std::string_view name : kTablesByRun) {
    const Table& table = record.table(name);
    for (std::size_t first = 0, end = 0; first < table.rows(); first = end) {
      const std::vector<std::int64_t>& runs = table.integers("run");
      while (end < runs.size() && runs[end] == runs[first]) ++end;
      RunRows& rows = by_run_.at(runs[first]);
      rows.tables[name] = table.slice(first, end);
      if (name == kWeights) rows.first_model = table.texts("sha256")[first];
    }
  }
}

void ResultsWriter::publish(Record& record) const {
  for (const std::string_view name : kTablesByRun) {
    Table& table = (name == kCosts ? record.measurements : record.results)[std::string(name)];
    table.clear();
    for (const RunRows& rows : by_run_) {
      if (rows.tables.contains(name)) table.append_rows(rows.tables.at(name));
    }
  }
  publish_product(record);
}

/// The first strategy that has ended well. A baseline stands in only in a study of baselines.
void ResultsWriter::publish_product(Record& record) const {
  const auto standing = [](const RunPlace& place) { return standing_of(*place.variant->method); };
  const int best = standing(std::ranges::min(design_.places, {}, standing));
  record.results.erase("models");
  for (std::size_t run = 0; run < by_run_.size(); ++run) {
    if (standing(design_.places[run]) != best || by_run_[run].first_model.empty()) continue;
    add_final_model(record, {.method = design_.plan.runs[run].method,
                             .spec = design_.model,
                             .sha256 = by_run_[run].first_model});
    return;
  }
}

}  // namespace fedbench::strategies
