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

Table& table_of(Record& record, std::string_view name) {
  return (name == kCosts ? record.measurements : record.results)[std::string(name)];
}

struct Scored {
  std::vector<std::int32_t> labels;
  std::vector<float> probabilities;
};

/// A class has a precision only if it is predicted.
bool predicts_one_class(const Metrics& metrics) {
  const auto predicted = [](const Scores& scores) { return !std::isnan(scores.precision); };
  return metrics.n > 1 && std::ranges::count_if(metrics.per_class, predicted) == 1;
}

Row score_columns(int client, std::string_view split, const Metrics& metrics,
                  Health health = Health::ok) {
  return Row{{"client", client}, {"split", split}, {"single_class", predicts_one_class(metrics)}} +
         metric_columns(metrics, health);
}

/// The lower, the more that a method's model is what the study was run for.
int priority_of(const Method& method) {
  if (!method.is_baseline()) return 0;
  if (method.kind == MethodKind::central) return 1;
  return method.kind == MethodKind::local ? 2 : 3;
}

}  // namespace

/// The hyperparameters of release 0.1.0 are always columns, and any other where its method is run.
/// So a digest does not depend on which strategies are registered.
Row ResultsWriter::axes_of(std::size_t run) const {
  const RunPlace& place = design_.places[run];
  const Division& division = design_.divisions[place.division];
  Row axes{{"run", run},
           {"method", design_.plan.runs[run].protocol.method},
           {"model", design_.model.architecture},
           {"distribution", division.distribution},
           {"filter", place.filter},
           {"repeat", division.repeat}};
  Hyperparameters all = design_.plan.runs[run].protocol.hyperparameters;
  for (const char* name :
       {"beta1", "beta2", "bias_correction", "eta", "keep", "mu", "tau", "tolerated", "trim"}) {
    all.emplace(name, kUndefined);
  }
  for (const auto& [name, value] : all) axes.emplace_back(name, value);
  return axes;
}

void ResultsWriter::write(const RoundReport& report) {
  take_up();
  const Row axes = axes_of(report.run);
  const Row in_round = axes + Row{{"round", report.round}};
  for (const ClientReport& client : report.trained) {
    const bool finite = std::isfinite(client.loss);
    const Metrics metrics{.diverged = !finite,
                          .n = client.examples,
                          .loss = finite ? client.loss : kUndefined,
                          .per_class = std::vector<Scores>(design_.model.classes)};
    by_run_[report.run].tables[kRounds].append(
        in_round + score_columns(static_cast<int>(client.client), kSplitNames.front(), metrics));
  }
  write_scores(report, in_round);
  if (report.last) write_ending(report, axes);
}

void ResultsWriter::write_scores(const RoundReport& report, const Row& axes) {
  const GraphPlan& plan = design_.plan;
  std::map<std::pair<std::string_view, int>, Scored> by_split_and_client;
  for (const ShardScore& score : report.scores) {
    const EvaluatedShard& shard = plan.runs[report.run].evaluated[score.evaluated];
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
    const Row row = axes + score_columns(place.second, place.first, metrics, report.health);
    tables[kRounds].append(row);
    if (report.last) tables[kFinal].append(row);
    const std::string& method = plan.runs[report.run].protocol.method;
    // Of several runs of the method, the first alone counts, and not the luckiest.
    if (place.second == kServer && target_.is_for(method, place.first) &&
        &*std::ranges::find(plan.runs, method, [](const MethodRun& run) {
          return run.protocol.method;
        }) == &plan.runs[report.run]) {
      target_.reach(context_, report.round, {&metrics, 1});
    }
  }
}

void ResultsWriter::write_ending(const RoundReport& report, const Row& axes) {
  RunRows& rows = by_run_[report.run];
  const Protocol& run = design_.plan.runs[report.run].protocol;
  Row ending{{"round", report.round}, {"status", name_of(report.health)}};
  if (run.privacy.enabled() && !find_method(run.method).is_baseline()) {
    ending.emplace_back("epsilon", privacy_spent(run.privacy, run.aggregations()).epsilon);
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

void ResultsWriter::take_up() {
  if (std::exchange(taken_up_, true)) return;
  for (const std::string_view name : kTablesByRun) {
    const Table& table = table_of(context_.record, name);
    for (std::size_t first = 0, end = 0; first < table.rows(); first = end) {
      const std::vector<std::int64_t>& runs = table.integers("run");
      while (end < runs.size() && runs[end] == runs[first]) ++end;
      RunRows& rows = by_run_.at(runs[first]);
      rows.tables[name] = table.slice(first, end);
      if (name == kWeights) rows.first_model = table.texts("sha256")[first];
    }
  }
}

void ResultsWriter::publish() {
  take_up();
  Record& record = context_.record;
  for (const std::string_view name : kTablesByRun) {
    Table& table = table_of(record, name);
    table.clear();
    for (const RunRows& rows : by_run_) {
      if (rows.tables.contains(name)) table.append_rows(rows.tables.at(name));
    }
  }
  publish_product(record);
}

/// The first strategy that has ended well. A baseline stands in only in a study of baselines.
void ResultsWriter::publish_product(Record& record) const {
  const auto priority = [](const MethodRun& run) {
    return priority_of(find_method(run.protocol.method));
  };
  const int best = priority(std::ranges::min(design_.plan.runs, {}, priority));
  record.results.erase("models");
  for (std::size_t run = 0; run < by_run_.size(); ++run) {
    if (priority(design_.plan.runs[run]) != best || by_run_[run].first_model.empty()) continue;
    add_final_model(record, {.method = design_.plan.runs[run].protocol.method,
                             .spec = design_.model,
                             .sha256 = by_run_[run].first_model});
    return;
  }
}

}  // namespace fedbench::strategies
