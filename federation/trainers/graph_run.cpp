#include "federation/trainers/graph_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fedbench {

std::vector<Site> sites_of(const GraphPlan& plan, const MethodRun& run) {
  const MethodKind kind = find_method(run.protocol.method).kind;
  std::vector<Site> sites(kind == MethodKind::central ? 1 : 0);
  if (kind != MethodKind::central) sites.reserve(run.train.size());
  for (int client = 0; client < std::ssize(run.train) && kind != MethodKind::initial; ++client) {
    if (kind != MethodKind::central) sites.push_back({client});
    sites.back().owners.push_back(client);
    sites.back().images += std::ssize(plan.shards.at(run.train[client]));
  }
  return sites;
}

JobSamples samples_for(std::span<const ShardPart> parts, const GraphPlan& plan,
                       const NetworkJobs& jobs, int size, Stream& stream) {
  if (plan.table.values.empty()) {
    SampleIndices all;
    for (const ShardPart& part : parts) std::ranges::copy(part.samples, std::back_inserter(all));
    return {jobs.cache(), size, std::move(all), stream};
  }
  std::vector<float> scaled;
  std::vector<std::int32_t> labels;
  for (const auto& [shard, samples] : parts) {
    const std::vector<int>& scalings = plan.table.scalings_of_shard[shard];
    for (auto place = samples.data() - plan.shards[shard].data();
         const std::size_t sample : samples) {
      const std::vector<ColumnScaling>& columns =
          plan.table.scalings[scalings[scalings.size() > 1 ? place++ : 0]];
      const double* value = &plan.table.values[sample * columns.size()];
      for (const ColumnScaling& column : columns) scaled.push_back(column.apply(*value++));
      labels.push_back(plan.dataset.samples[sample].label);
    }
  }
  return {scaled, std::move(labels), stream};
}

GraphRun::GraphRun(const GraphPlan& study, Batch& federation, const Recipe& clients)
    : plan(study),
      run(study.runs[federation.index]),
      batch(federation),
      recipe(clients),
      work(federation.work(clients.training.batch)),
      prefix(prefix_of(federation)),
      sites(sites_of(plan, run)),
      report{.run = federation.index, .round = 0} {}

void GraphRun::begin_round() {
  report.round = batch.round;
  report.scores.clear();
  turns.clear();
  if (batch.timelines.empty()) {
    for (const std::int32_t site : batch.samplers.front().reporting())
      turns.push_back(batch.turn_of(0, site));
  } else {
    turns = batch.timelines.front().turns();
  }
  for (Site& site : sites) {
    if (batch.needs.client_state.empty() && site.early_round == 0) site.rank = -1;
  }
  results.assign(turns.size(), std::nullopt);
  own_jobs.clear();
  pieces.clear();
  pieces_listed = pieces_collected = 0;
}

/// An ended state has no such files, so they never take its prefix.
std::string GraphRun::name_in_round(std::string_view part) const {
  return fmt::format("{}round/{}/{}", prefix_of(batch), batch.round, part);
}

void GraphRun::open_round(std::span<const int> ranks, Executor& executor) {
  Turnout turnout{.reports = client_reports(), .ranks = {ranks.begin(), ranks.end()}};
  for (const ClientReport& client : turnout.reports)
    turnout.weight += static_cast<double>(client.examples);
  for (std::size_t job = 0; job < ranks.size(); ++job) {
    const Turn& turn = turns[job];
    if (!batch.needs.client_state.empty() || !turn.trains || !turn.arrives)
      sites[turn.client].rank = ranks[job];
    if (ranks[job] != executor.rank()) continue;
    own_jobs.try_emplace(job, executor.checkpoints(), name_in_round(fmt::format("job/{}", job)));
  }
  if (!batch.aggregator) return;
  batch.aggregator->turnouts().front() = std::move(turnout);
  batch.aggregator->open_round(batch.round);
}

std::vector<ClientReport> GraphRun::client_reports() const {
  std::vector<ClientReport> reports;
  reports.reserve(results.size());
  for (std::size_t job = 0; job < turns.size(); ++job) {
    const Site& site = sites[turns[job].client];
    if (turns[job].arrives)
      reports.push_back({site.client, site.images, results[job].value_or(SiteResult{}).loss,
                         work.steps_of(site.images)});
  }
  return reports;
}

DeviceSpan GraphRun::global() const {
  return shows_best && batch.aggregator ? best_server.spans().front() : batch.global();
}

ClientContext GraphRun::client_context(const Site& site, DeviceSpan weights, Stream& stream,
                                       ClientReport& own) const {
  own = {site.client, site.images, 0, work.steps_of(site.images)};
  const TrainingOptions& training = recipe.training;
  ClientContext client{
      .ops = VectorOps(stream),
      .layout = batch.layout,
      .round = batch.round,
      .global = global(),
      .weights = weights,
      .state = (shows_best ? site.best_state : site.state).spans(),
      .reports = {&own, 1},
      .learning_rate = static_cast<float>(training.learning_rate * batch.rate_factor()),
      .momentum = training.optimiser == OptimiserKind::sgd ? training.momentum : 0};
  if (batch.aggregator) client.server_state = batch.aggregator->server_state().spans();
  if (batch.aggregator && shows_best) client.server_state = best_server.spans().subspan(1);
  if (has_own_model(site) && batch.needs.personal_models) batch.strategy->personalise(client);
  return client;
}

void GraphRun::end_job(std::size_t job, SiteResult result) {
  const Turn& turn = turns[job];
  Site& site = sites[turn.client];
  if (turn.trains) site.last_round = batch.round;
  if (!turn.trains) result.loss = site.early_loss;
  site.early_round = turn.arrives ? 0 : batch.round;
  site.early_loss = result.loss;
  results[job] = result;
}

void GraphRun::count_results() {
  double slowest = 0;
  for (const std::optional<SiteResult>& result : results) {
    report.training_seconds += result->seconds;
    slowest = std::max(slowest, result->seconds);
    worsen(batch.health.front(), result->health);
  }
  report.fit_seconds += slowest;
  if (!batch.aggregator) return;
  batch.aggregator->turnouts().front().reports = client_reports();
  if (!batch.timelines.empty()) return;
  std::int64_t invited = 0;
  for (std::int64_t site = 0; site < std::ssize(sites); ++site)
    invited += batch.samplers.front().invites(site) ? 1 : 0;
  constexpr std::int64_t kFloat = sizeof(float);
  const std::int64_t model = batch.layout.all_values();
  report.usage.bytes_to_server +=
      std::ssize(results) * (model + batch.needs.extra_to_server) * kFloat;
  report.usage.bytes_to_clients += invited * (model + batch.needs.extra_to_client) * kFloat;
}

std::vector<int> GraphRun::trained_sites() const {
  std::vector<int> trained;
  for (int site = 0; site < std::ssize(sites); ++site) {
    if (has_own_model(sites[site])) trained.push_back(site);
  }
  return trained;
}

std::vector<int> GraphRun::models_for(const EvaluatedShard& shard) const {
  if (sites.empty() || !batch.needs.personal_models) return {kGlobalModel};
  if (batch.method.kind == MethodKind::central) return {0};
  if (shard.client != kServer)
    return {has_own_model(sites.at(shard.client)) ? shard.client : kGlobalModel};
  return batch.method.is_baseline() ? trained_sites() : std::vector{kGlobalModel};
}

std::vector<NamedArray> GraphRun::best_server_arrays() const {
  std::vector<NamedArray> arrays{{"global_model", batch.layout.size}};
  if (batch.needs.personal_models)
    std::ranges::copy(batch.needs.server_state, std::back_inserter(arrays));
  return arrays;
}

bool GraphRun::validate(double score, Executor& executor) {
  const int round = batch.completed_round();
  if (score > best_score) {
    best_score = score;
    report.best_round = round;
    Stream& stream = executor.stream();
    if (batch.aggregator) {
      best_server.shape(best_server_arrays(), stream.device());
      for (std::size_t i = 0; const DeviceSpan& kept : best_server.spans()) {
        VectorOps(stream).copy(
            kept, i == 0 ? batch.global() : batch.aggregator->server_state().spans()[i - 1]);
        ++i;
      }
    }
    for (Site& site : sites) {
      if (!batch.needs.personal_models || site.best_round == site.last_round) continue;
      site.best_round = site.last_round;
      if (site.rank != executor.rank()) continue;
      site.best_state.shape(batch.needs.client_state, stream.device());
      site.best_state.copy_from(site.state, stream);
    }
    stream.synchronise();
  }
  return run.patience > 0 && round - report.best_round >= run.patience;
}

void GraphRun::for_each_score(const std::function<void(int, int)>& each) const {
  const int round = batch.completed_round();
  const bool along_way = run.evaluate_every > 0 && round > 0 && round % run.evaluate_every == 0;
  const bool all = run.keeps_best ? shows_best : batch.last;
  for (int index = 0; index < std::ssize(run.evaluated); ++index) {
    if (!all && !((along_way || batch.last) && run.evaluated[index].along_way)) continue;
    for (const int model : models_for(run.evaluated[index])) each(index, model);
  }
}

std::vector<int> GraphRun::final_models() const {
  std::vector<int> models = batch.needs.personal_models ? trained_sites() : std::vector<int>();
  if (!batch.method.is_baseline() || sites.empty()) models.insert(models.begin(), kGlobalModel);
  return models;
}

void GraphRun::load(int model, WorkerContext& worker) const {
  if (model == kGlobalModel) return worker.network.set_device_weights(global().data);
  const DeviceSpan weights = worker.models(recipe, 1);
  VectorOps(worker.stream).copy(weights, global());
  ClientReport own;
  worker.network.set_device_weights(
      client_context(sites[model], weights, worker.stream, own).weights.data);
}

}  // namespace fedbench
