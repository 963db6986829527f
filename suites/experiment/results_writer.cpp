#include "suites/experiment/results_writer.hpp"

#include <fmt/format.h>

#include <set>

#include "federation/metrics/curves.hpp"
#include "suites/experiment/comparison.hpp"
#include "suites/experiment/tables.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/usage.hpp"

namespace fedbench::experiment {
namespace {

double real_in(const Row& row, const std::string& column) {
  return std::get<double>(std::ranges::find(row, column, &Field::name)->value);
}

/// The mean of several models' metrics on one set. Their counts have no mean, and become -1.
Row mean_row(const std::vector<Row>& rows) {
  Row mean = rows.front();
  for (std::size_t column = 0; column < mean.size() && rows.size() > 1; ++column) {
    auto& [name, cell] = mean[column];
    if (name == "single_class") {
      for (const Row& row : rows) cell = std::max(cell, row[column].value);
    } else if (std::holds_alternative<std::int64_t>(cell) && name != "n") {
      cell = std::int64_t{-1};
    }
    if (!std::holds_alternative<double>(cell)) continue;
    double sum = 0;
    for (const Row& row : rows) sum += std::get<double>(row[column].value);
    cell = sum / static_cast<double>(rows.size());
  }
  return mean;
}

/// The scalings that a model was tested with. A client's own model has only that client's.
std::set<int> scalings_of(const Design& design, const MethodRun& run, int client) {
  if (!design.is_table()) return {};
  const auto& of_shard = design.plan.table.scalings_of_shard;
  if (client != kServer) return {of_shard[run.train[client]].front()};
  std::set<int> all;
  for (const EvaluatedShard& evaluated : run.evaluated)
    all.insert(of_shard[evaluated.shard].begin(), of_shard[evaluated.shard].end());
  return all;
}

}  // namespace

ResultsWriter::ResultsWriter(const Design& design, const RunContext& context)
    : design_(design),
      has_usage_(std::ranges::any_of(design.plan.runs,
                                     [](const MethodRun& run) { return run.protocol.is_timed(); })),
      settings_(context.settings),
      record_(context.record),
      classes_(static_cast<int>(design.plan.dataset.classes.size())),
      rows_(context.record, design.places.size(),
            {kRuns, kCandidates, kPredictions, kWeights, kCosts}) {}

Row ResultsWriter::axes_of(std::size_t run) const {
  const RunPlace& place = design_.places[run];
  const Choice& condition = design_.points[place.point].condition;
  Row axes{{"run", run},
           {"method", design_.plan.runs[run].protocol.method},
           {"repeat", place.repeat},
           {"condition", text_of(condition)},
           {"tuned", text_of(place.tuned)}};
  for (const Choice* swept : {&condition, &place.tuned}) {
    for (const auto& [key, value] : *swept) axes.emplace_back(key, value);
  }
  return axes;
}

std::string ResultsWriter::label_of(std::size_t run) const {
  const RunPlace& place = design_.places[run];
  Choice choice = design_.points[place.point].condition;
  choice.insert(place.tuned.begin(), place.tuned.end());
  return design_.plan.runs[run].protocol.method + (choice.empty() ? "" : ", " + text_of(choice));
}

void ResultsWriter::add_score(Scored& scored, int run, const ShardScore& score) const {
  const GraphPlan& plan = design_.plan;
  for (const std::int32_t sample : plan.shards[plan.runs[run].evaluated[score.evaluated].shard]) {
    scored.labels.push_back(plan.dataset.samples[sample].label);
  }
  scored.probabilities.insert(scored.probabilities.end(), score.probabilities.begin(),
                              score.probabilities.end());
}

ResultsWriter::Scored ResultsWriter::validation_of(int run,
                                                   std::span<const ShardScore> scores) const {
  Scored scored;
  for (const ShardScore& score : scores) {
    if (design_.split_of_shard[design_.plan.runs[run].evaluated[score.evaluated].shard] ==
        kSplits[1])
      add_score(scored, run, score);
  }
  return scored;
}

Row ResultsWriter::metrics_of(const Scored& scored, Health health) const {
  const Predictions predictions{scored.labels, scored.probabilities, classes_};
  const Metrics metrics = measure(predictions);
  return metric_columns(metrics, health) +
         Row{{"single_class", predicts_one_class(metrics)},
             {"balanced_loss", metrics.balanced_loss},
             {"balanced_accuracy", metrics.balanced_accuracy},
             {"sensitivity_at_specificity",
              metrics.diverged ? kUndefined
                               : sensitivity_at(predictions, settings_.real("specificity"))},
             {"calibration_error", metrics.diverged ? kUndefined : calibration_error(predictions)}};
}

double ResultsWriter::validate(const RoundReport& report) const {
  const std::string metric = settings_.text("select.metric");
  const Row row = metrics_of(validation_of(report.run, report.scores), report.health);
  return merit(metric, real_in(row, metric), real_in(row, "loss"));
}

std::vector<Row> ResultsWriter::score_rows(const RoundReport& report,
                                           std::span<const ShardScore> scores,
                                           bool by_client) const {
  std::map<std::pair<int, std::string_view>, std::vector<Row>> by_place;
  if (const Scored val = validation_of(report.run, scores); !val.labels.empty()) {
    by_place[{kServer, kSplits[1]}].push_back(metrics_of(val, report.health));
  }
  for (const ShardScore& score : scores) {
    const EvaluatedShard& shard = design_.plan.runs[report.run].evaluated[score.evaluated];
    if (!by_client && (shard.client != kServer || !shard.along_way)) continue;
    Scored scored;
    add_score(scored, report.run, score);
    by_place[{shard.client, design_.split_of_shard[shard.shard]}].push_back(
        metrics_of(scored, report.health));
  }
  std::vector<Row> rows;
  rows.reserve(by_place.size());
  for (const auto& [place, models] : by_place)
    rows.push_back(Row{{"client", place.first}, {"split", place.second}} + mean_row(models));
  return rows;
}

void ResultsWriter::write(const RoundReport& report) {
  const Protocol& protocol = design_.plan.runs[report.run].protocol;
  // A run that is extended has not ended after all.
  for (const char* name : {kRuns, kCandidates, kPredictions, kWeights, kCosts})
    rows_.of(report.run, name).clear();
  // `fedsgd` reports after each epoch, and may diverge within a round.
  const int round =
      protocol.method == "initial" ? 0 : divide_up(report.round, protocol.aggregations_in_round());
  if (report.completed_round > 0 || report.last) {
    const bool has_clock = protocol.is_timed() && protocol.system.has_clock;
    const Row axes = axes_of(report.run) + Row{{"round", round}} +
                     (has_clock ? clock_columns(report.usage) : Row{});
    Table& rounds = record_.results[kRounds];
    std::int64_t examples = 0;
    double loss = 0;
    for (const ClientReport& client : report.trained) {
      examples += client.examples;
      loss += static_cast<double>(client.examples) * client.loss;
    }
    const bool finite = std::isfinite(loss);
    if (examples > 0) {
      rounds.append(axes +
                    Row{{"client", kServer},
                        {"split", kSplits[0]},
                        {"status", finite ? "ok" : "diverged"},
                        {"n", examples},
                        {"loss", finite ? loss / static_cast<double>(examples) : kUndefined}});
    }
    double score = kUndefined;
    for (const Row& row : score_rows(report, report.scores, false)) {
      rounds.append(axes + row);
      if (row[1].value == Cell("val")) score = real_in(row, settings_.text("run.target_metric"));
    }
    if (has_usage_ && protocol.has_server()) {
      write_usage(record_,
                  {label_at_clients(label_of(report.run), design_.plan, report.run),
                   design_.places[report.run].repeat, round, "val", score},
                  report.usage, has_clock, protocol.secure_aggregation);
    }
  }
  if (report.last) write_ending(report, round);
}

void ResultsWriter::write_predictions(int run, std::span<const ShardScore> scores) {
  const GraphPlan& plan = design_.plan;
  for (const ShardScore& score : scores) {
    const auto [shard, client, along_way] = plan.runs[run].evaluated[score.evaluated];
    if (client != kServer) continue;
    for (const float* probability = score.probabilities.data();
         const std::int32_t sample : plan.shards[shard]) {
      Row row{{"run", run},
              {"split", design_.split_of_shard[shard]},
              {"model", score.model},
              {"sample", sample},
              {"label", plan.dataset.samples[sample].label}};
      for (int label = 0; label < classes_; ++label)
        row.emplace_back(fmt::format("p_{}", label), *probability++);
      rows_.of(run, kPredictions).append(row);
    }
  }
}

void ResultsWriter::write_ending(const RoundReport& report, int round) {
  const MethodRun& run = design_.plan.runs[report.run];
  const Row axes = axes_of(report.run);
  const std::vector<ShardScore>& scores = run.keeps_best ? report.best_scores : report.scores;
  const int selected =
      run.keeps_best && report.health == Health::ok ? std::min(report.best_round, round) : round;
  double validation = kUndefined;
  double validation_loss = kUndefined;
  for (const Row& row : score_rows(report, scores, true)) {
    rows_.of(report.run, kCandidates).append(axes + Row{{"round", selected}} + row);
    if (row[0].value != Cell(std::int64_t{kServer}) || row[1].value != Cell("val")) continue;
    validation = real_in(row, settings_.text("select.metric"));
    validation_loss = real_in(row, "loss");
  }
  const Row ending{{"round", round},
                   {"selected_round", selected},
                   {"status", name_of(report.health)},
                   {"validation", validation},
                   {"validation_loss", validation_loss},
                   {"division", design_.places[report.run].division},
                   {"chosen", 0}};
  rows_.of(report.run, kRuns)
      .append(axes + ending + privacy_columns(run.protocol, client_sizes(design_.plan, run)));
  rows_.of(report.run, kCosts)
      .append(axes + Row{{"fit_seconds", report.fit_seconds},
                         {"training_seconds", report.training_seconds},
                         {"bytes_to_server", report.usage.bytes_to_server},
                         {"bytes_to_clients", report.usage.bytes_to_clients}});
  if (report.health == Health::ok) write_predictions(report.run, scores);
  const ModelSpec& spec = design_.models[run.network].spec;
  for (const SavedModel& model : report.models) {
    const Row row = axes +
                    Row{{"client", model.client},
                        {"chosen", 0},
                        {"model", spec.architecture},
                        {"classes", classes_},
                        {"input_size", spec.input_size},
                        {"width", spec.width},
                        {"vote", 1.0},
                        {"sha256", model.hash}} +
                    variant_column(spec);
    if (!design_.is_table()) rows_.of(report.run, kWeights).append(row);
    for (const int scaling : scalings_of(design_, run, model.client)) {
      rows_.of(report.run, kWeights)
          .append(row + Row{{"site", design_.scaling_names[scaling]}, {"scaling", scaling}});
    }
  }
}

}  // namespace fedbench::experiment
