#include "federation/trainers/graph_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "federation/trainers/local_training.hpp"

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
  reporting = batch.samplers.front().reporting();
  results.assign(reporting.size(), std::nullopt);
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
  for (std::size_t job = 0; job < ranks.size(); ++job) {
    turnout.weight += static_cast<double>(turnout.reports[job].examples);
    if (!batch.needs.client_state.empty()) sites[reporting[job]].rank = ranks[job];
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
  for (const std::optional<SiteResult>& result : results) {
    const Site& site = sites[reporting[reports.size()]];
    reports.push_back(
        {site.client, site.images, result.value_or(SiteResult{}).loss, work.steps_of(site.images)});
  }
  return reports;
}

ClientContext GraphRun::client_context(const Site& site, WorkerContext& worker,
                                       ClientReport& own) const {
  own = {site.client, site.images, 0, work.steps_of(site.images)};
  const TrainingOptions& training = recipe.training;
  ClientContext client{
      .ops = VectorOps(worker.stream),
      .layout = batch.layout,
      .round = batch.round,
      .global = batch.global(),
      .weights = {worker.weights.as<float>(), batch.layout.size},
      .state = (shows_best ? site.best_state : site.state).spans(),
      .reports = {&own, 1},
      .learning_rate = static_cast<float>(training.learning_rate * batch.rate_factor()),
      .momentum = training.optimiser == OptimiserKind::sgd ? training.momentum : 0};
  if (batch.aggregator) client.server_state = batch.aggregator->server_state().spans();
  if (batch.aggregator && shows_best) {
    client.global = best_server.spans().front();
    client.server_state = best_server.spans().subspan(1);
  }
  client.ops.copy(client.weights, client.global);
  if (has_own_model(site) && batch.needs.personal_models) batch.strategy->personalise(client);
  return client;
}

/// A network sets itself up in its first step at each batch size. Were that timed, it would count
/// against whichever method comes first.
void GraphRun::warm_up(const Site& site, WorkerContext& worker, JobSamples& samples) const {
  for (const std::size_t size : {std::min(work.batch, site.images), site.images % work.batch}) {
    if (size == 0 || !worker.batches_run.insert(size).second) continue;
    worker.network.set_device_weights(batch.global().data);
    EpochPlace place;
    samples.train(worker.network, std::vector(size, 0), {}, place, {});
  }
}

JobSamples GraphRun::training_samples(const Site& site, const NetworkJobs& jobs,
                                      Stream& stream) const {
  std::vector<ShardPart> parts;
  parts.reserve(site.owners.size());
  for (const int owner : site.owners)
    parts.push_back({run.train[owner], plan.shards[run.train[owner]]});
  JobSamples samples = samples_for(parts, plan, jobs, recipe.network.graph.input_size(), stream);
  std::vector<std::int32_t> labels = samples.labels();
  for (std::span rest(labels); const int owner : site.owners) {
    const auto own = rest.first(plan.shards[run.train[owner]].size());
    rest = rest.subspan(own.size());
    if (!run.protocol.faults.flip.has(owner, std::ssize(run.train))) continue;
    for (std::int32_t& label : own) label = recipe.network.graph.classes() - 1 - label;
  }
  if (labels != samples.labels()) samples.set_labels(std::move(labels));
  return samples;
}

/// A job that has paused goes through the strategy's first hooks again, on the same state, and then
/// takes up its network where that was.
std::optional<SiteResult> GraphRun::train(std::size_t job, WorkerContext& worker,
                                          const NetworkJobs& jobs, const Pause& pause,
                                          const std::function<void()>& after_epoch) {
  Site& site = sites[reporting[job]];
  Network& network = worker.network;
  JobSamples samples = training_samples(site, jobs, worker.stream);
  network.scale_rate(batch.rate_factor());
  warm_up(site, worker, samples);
  const Stopwatch stopwatch;
  if (!site.trained()) site.state.start(batch.needs.client_state, worker.stream);
  worker.state_before.shape(batch.needs.client_state, worker.stream.device());
  worker.state_before.copy_from(site.state, worker.stream);
  worker.payloads.shape(batch.needs.payloads, worker.stream.device());
  ClientReport own;
  ClientContext client = client_context(site, worker, own);
  client.payloads = worker.payloads.spans();
  batch.strategy->before_training(client);

  const bool keeps_optimiser = batch.method.is_baseline() && !run.restart_optimiser;
  LocalProgress progress;
  const Fields fields = [&](Archive& archive) { progress.fields(archive, network); };
  if (const std::optional<Snapshot> state = own_jobs.at(job).take()) {
    state->restore(fields);
  } else {
    network.set_device_weights(client.weights.data);
    if (keeps_optimiser && site.trained()) network.restore_optimiser(site.optimiser);
  }
  network.correct_steps(client.correction);
  // The keys count epochs over the whole run, and `central` has the first client's. So every method
  // sees the same batches, however it groups the epochs into rounds.
  const auto keys = [&](int epoch) {
    const RandomKey key =
        run.key.with("epoch")
            .with(std::max(site.client, 0))
            .with((batch.round - 1) * (work.steps > 0 ? work.steps : work.epochs) + epoch);
    return std::pair(key.with("order"), key.with("dropout"));
  };
  if (!train_locally(network, {samples, work, keys, after_epoch, pause}, progress)) {
    site.state.copy_from(worker.state_before, worker.stream);
    progress.seconds += stopwatch.elapsed().count();
    own_jobs.at(job).hold(Snapshot::of(fields));
    return std::nullopt;
  }

  own.loss = progress.loss;
  if (keeps_optimiser && (!batch.last || run.extendable)) network.save_optimiser(site.optimiser);
  worker.stream.copy(client.weights.data, network.device_weights(), worker.weights.bytes());
  batch.strategy->after_training(client);
  const Health health = send(client, worker.stream);
  return SiteResult{own.loss, health, progress.seconds + stopwatch.elapsed().count()};
}

Health GraphRun::send(const ClientContext& client, Stream& stream) {
  const ClientReport& own = client.reports.front();
  if (!batch.aggregator) {
    return client.ops.all_finite(client.weights) && std::isfinite(own.loss) ? Health::ok
                                                                            : Health::diverged;
  }
  if (const Faults& faults = run.protocol.faults;
      faults.scaled.has(own.client, std::ssize(sites))) {
    const FlatRange trainable = batch.layout.trainable();
    client.ops.scale_update(client.weights.part(trainable), faults.scale,
                            client.global.part(trainable));
  }
  const Sender sender{0, own.client, static_cast<double>(own.examples)};
  Health health = Health::ok;
  batch.aggregator->add({&sender, 1}, client.weights, client.payloads, stream, 0, {&health, 1});
  return health;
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
  std::int64_t invited = 0;
  for (std::int64_t site = 0; site < std::ssize(sites); ++site)
    invited += batch.samplers.front().invites(site) ? 1 : 0;
  constexpr std::int64_t kFloat = sizeof(float);
  const std::int64_t model = batch.layout.values([](const Parameter& /*any*/) { return true; });
  report.bytes_to_server += std::ssize(results) * (model + batch.needs.extra_to_server) * kFloat;
  report.bytes_to_clients += invited * (model + batch.needs.extra_to_client) * kFloat;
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
  ClientReport own;
  const DeviceSpan global =
      shows_best && batch.aggregator ? best_server.spans().front() : batch.global();
  worker.network.set_device_weights(
      model == kGlobalModel ? global.data : client_context(sites[model], worker, own).weights.data);
}

}  // namespace fedbench
