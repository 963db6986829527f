#include "suites/strategies/results_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "federation/metrics/metrics.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/strategies/tables.hpp"
#include "suites/usage.hpp"

namespace fedbench::strategies {
namespace {

struct Scored {
  std::vector<std::int32_t> labels;
  std::vector<float> probabilities;
};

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
  const Row axes = axes_of(report.run);
  const Protocol& protocol = design_.plan.runs[report.run].protocol;
  const bool has_clock = protocol.is_timed() && protocol.system.has_clock;
  const Row in_round =
      axes + Row{{"round", report.round}} + (has_clock ? clock_columns(report.usage) : Row{});
  for (const ClientReport& client : report.trained) {
    const bool finite = std::isfinite(client.loss);
    const Metrics metrics{.diverged = !finite,
                          .n = client.examples,
                          .loss = finite ? client.loss : kUndefined,
                          .per_class = std::vector<Scores>(design_.model.classes)};
    context_.record.results[std::string(kRounds)].append(
        in_round + score_columns(static_cast<int>(client.client), kSplitNames.front(), metrics));
  }
  const double score = write_scores(report, in_round);
  if (protocol.is_timed() && report.completed_round > 0) {
    const RunPlace& place = design_.places[report.run];
    const Division& division = design_.divisions[place.division];
    std::string label =
        fmt::format("{}, {}, filter {}", protocol.method, division.distribution, place.filter);
    for (const auto& [name, value] : protocol.hyperparameters) {
      if (context_.settings.texts(protocol.method + '.' + name).size() > 1)
        label += fmt::format(", {}={}", name, value);
    }
    if (target_.split() != kExternalTest) label = label_at_clients(label, design_.plan, report.run);
    write_usage(context_.record,
                {label, division.repeat, report.completed_round, target_.split(), score},
                report.usage, has_clock, protocol.secure_aggregation);
  }
  if (report.last) write_ending(report, axes);
}

double ResultsWriter::write_scores(const RoundReport& report, const Row& axes) {
  double on_target = kUndefined;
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
  for (const auto& [place, scored] : by_split_and_client) {
    const Metrics metrics = measure({scored.labels, scored.probabilities, design_.model.classes});
    const Row row = axes + score_columns(place.second, place.first, metrics, report.health);
    context_.record.results[std::string(kRounds)].append(row);
    if (report.last) rows_.of(report.run, kFinal).append(row);
    const std::string& method = plan.runs[report.run].protocol.method;
    if (place.second == kServer && place.first == target_.split())
      on_target = target_.score(metrics);
    // Of several runs of the method, the first alone counts, and not the luckiest.
    if (place.second == kServer && target_.is_for(method, place.first) &&
        &*std::ranges::find(plan.runs, method, [](const MethodRun& run) {
          return run.protocol.method;
        }) == &plan.runs[report.run]) {
      target_.reach(context_, report.round, {&metrics, 1});
    }
  }
  return on_target;
}

void ResultsWriter::write_ending(const RoundReport& report, const Row& axes) {
  const MethodRun& run = design_.plan.runs[report.run];
  rows_.of(report.run, kRuns)
      .append(axes + Row{{"round", report.round}, {"status", name_of(report.health)}} +
              privacy_columns(run.protocol, client_sizes(design_.plan, run)));
  rows_.of(report.run, kCosts)
      .append(axes + Row{{"fit_seconds", report.fit_seconds},
                         {"training_seconds", report.training_seconds},
                         {"bytes_to_server", report.usage.bytes_to_server},
                         {"bytes_to_clients", report.usage.bytes_to_clients}});
  for (const SavedModel& model : report.models) {
    rows_.of(report.run, kWeights)
        .append(axes +
                Row{{"client", model.client},
                    {"classes", design_.model.classes},
                    {"input_size", design_.model.input_size},
                    {"width", design_.model.width},
                    {"vote", 1.0},
                    {"sha256", model.hash}} +
                variant_column(design_.model));
  }
}

void ResultsWriter::publish() {
  rows_.publish();
  publish_product(context_.record);
}

/// The first strategy that has ended well. A baseline stands in only in a study of baselines.
void ResultsWriter::publish_product(Record& record) {
  const auto priority = [](const MethodRun& run) {
    return priority_of(find_method(run.protocol.method));
  };
  const int best = priority(std::ranges::min(design_.plan.runs, {}, priority));
  record.results.erase("models");
  for (std::size_t run = 0; run < design_.places.size(); ++run) {
    const Table& weights = rows_.of(run, kWeights);
    if (priority(design_.plan.runs[run]) != best || weights.rows() == 0) continue;
    add_final_model(record, {.method = design_.plan.runs[run].protocol.method,
                             .spec = design_.model,
                             .sha256 = weights.texts("sha256").front()});
    return;
  }
}

}  // namespace fedbench::strategies
