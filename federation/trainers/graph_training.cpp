// One job of a graph run: the strategy's hooks, the local epochs and the updates of a client, or of
// a cohort.
#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "federation/trainers/graph_run.hpp"

namespace fedbench {

DeviceSpan WorkerContext::models(const Recipe& recipe, std::int64_t count) {
  const std::int64_t size = recipe.network.graph.size;
  if (weights.bytes() < count * size * sizeof(float))
    weights = stream.device().allocate((count > 1 ? recipe.cohort : 1) * size * sizeof(float));
  return {weights.as<float>(), size, count};
}

/// A network sets itself up in its first step at each batch size. Were that timed, it would count
/// against whichever method comes first.
void GraphRun::warm_up(const Site& site, WorkerContext& worker, JobSamples& samples) const {
  for (const std::size_t size : {std::min(work.batch, site.images), site.images % work.batch}) {
    if (size == 0 || !worker.batches_run.insert(size).second) continue;
    worker.network.set_device_weights(batch.global().data);
    EpochPlace place;
    JobSamples::train(worker.network, {{{&samples, std::vector(size, 0), {}, &place}}}, {});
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

/// The keys count epochs over the whole run, and `central` has the first client's. So every method
/// sees the same batches, however it groups the epochs into rounds.
LocalTraining GraphRun::local_training(const Turn& turn, JobSamples& samples) const {
  const Site& site = sites[turn.client];
  const auto keys = [this, &site, version = turn.version](int epoch) {
    const RandomKey key =
        run.key.with("epoch")
            .with(std::max(site.client, 0))
            .with(std::int64_t{version} * (work.steps > 0 ? work.steps : work.epochs) + epoch);
    return std::pair(key.with("order"), key.with("dropout"));
  };
  LocalTraining training{samples, work, keys};
  if (run.protocol.has_private_steps()) training.privacy = run.protocol.private_steps(site.images);
  return training;
}

/// The clients of one job. The arrays are the worker's, with a row for each.
struct GraphRun::Cohort {
  std::span<const std::size_t> jobs;
  DeviceSpan weights;
  std::span<const DeviceSpan> states;
  std::span<const DeviceSpan> payloads;
  std::vector<ClientReport> reports;
  std::vector<LocalProgress> progress;
  std::deque<std::vector<DeviceSpan>> rows;  ///< What the contexts' spans point to.
  std::vector<ClientContext> clients;
  Stopwatch stopwatch;

  [[nodiscard]] int size() const { return static_cast<int>(jobs.size()); }
};

void GraphRun::begin_clients(Cohort& cohort, WorkerContext& worker) {
  Stream& stream = worker.stream;
  const VectorOps ops(stream);
  ops.repeat(cohort.weights, global());
  worker.payloads.shape(batch.needs.payloads, stream.device(), cohort.size());
  worker.states.shape(batch.needs.client_state, stream.device(), cohort.size());
  cohort.payloads = worker.payloads.spans();
  cohort.states = worker.states.spans();
  cohort.reports.resize(cohort.size());
  cohort.progress.resize(cohort.size());
  for (int row = 0; row < cohort.size(); ++row) {
    const Turn& turn = turns[cohort.jobs[row]];
    Site& site = sites[turn.client];
    if (!site.trained()) site.state.start(batch.needs.client_state, stream);
    if (turn.version < batch.round - 1)
      ops.copy(cohort.weights.slice(row), batch.version(turn.version));
    ClientContext& client = cohort.clients.emplace_back(
        client_context(site, cohort.weights.slice(row), stream, cohort.reports[row]));
    client.global = batch.version(turn.version);
    client.payloads = cohort.rows.emplace_back(worker.payloads.slice(row, 1));
    client.state = cohort.rows.emplace_back(worker.states.slice(row, 1));
    for (std::size_t i = 0; i < client.state.size(); ++i)
      ops.copy(client.state[i], site.state.spans()[i]);
  }
}

void GraphRun::call_hook(void (Strategy::*hook)(ClientContext&) const, Cohort& cohort) const {
  if (!batch.needs.whole_cohorts) {
    for (ClientContext& client : cohort.clients) (*batch.strategy.*hook)(client);
    return;
  }
  ClientContext all = cohort.clients.front();
  all.weights = cohort.weights;
  all.state = cohort.states;
  all.payloads = cohort.payloads;
  all.reports = cohort.reports;
  (*batch.strategy.*hook)(all);
  for (ClientContext& client : cohort.clients) {
    client.correction = all.correction;
    if (all.correction.control_variate != nullptr)
      all.correction.control_variate += batch.layout.trainable_end;
  }
}

/// A client that has paused has been through the strategy's first hooks again, on the same state,
/// and now takes up its network where that was. Each has a snapshot of its own, so it may do that
/// in any cohort. A client that also trains its own model does so in a second pass, and alone.
bool GraphRun::train_passes(Cohort& cohort, Network& network,
                            std::span<const LocalTraining> trainings) {
  const auto site_of = [&](int row) -> Site& { return sites[turns[cohort.jobs[row]].client]; };
  const bool has_second = batch.needs.trains_own_model;
  const bool keeps_optimiser = has_second || (batch.method.is_baseline() && !run.restart_optimiser);
  bool in_second = false;
  const auto fields_of = [&](int row) -> Fields {
    return [&, row](Archive& archive) {
      cohort.progress[row].fields(archive, network, row);
      if (has_second) archive.int32("in_second_pass", in_second);
      if (!in_second) return;
      archive.real("first_loss", cohort.reports[row].loss);
      archive.on_device("first_weights", cohort.weights.data, cohort.weights.count,
                        cohort.clients[row].ops.stream());
    };
  };
  const auto train = [&] {
    for (int row = 0; const ClientContext& client : cohort.clients)
      network.correct_steps(in_second ? client.own_correction : client.correction, row++);
    if (train_locally(network, trainings, cohort.progress)) return true;
    for (int row = 0; row < cohort.size(); ++row) {
      cohort.progress[row].seconds += cohort.stopwatch.elapsed().count() / cohort.size();
      own_jobs.at(cohort.jobs[row]).hold(Snapshot::of(fields_of(row)));
    }
    return false;
  };

  network.set_device_weights(cohort.weights.data, cohort.size());
  for (int row = 0; row < cohort.size(); ++row) {
    if (const std::optional<Snapshot> state = own_jobs.at(cohort.jobs[row]).take()) {
      state->restore(fields_of(row));
    } else if (keeps_optimiser && !has_second && site_of(row).trained()) {
      network.restore_optimiser(site_of(row).optimiser, row);
    }
  }
  if (!in_second) {
    if (!train()) return false;
    network.copy_weights_to(cohort.weights.data, cohort.size());
    for (int row = 0; row < cohort.size(); ++row)
      cohort.reports[row].loss = cohort.progress[row].loss;
  }
  if (has_second) {
    if (!std::exchange(in_second, true)) {
      network.set_device_weights(cohort.states[0].data);
      if (site_of(0).trained()) network.restore_optimiser(site_of(0).optimiser);
      cohort.progress[0] = {.seconds = cohort.progress[0].seconds};
    }
    if (!train()) return false;
    network.copy_weights_to(cohort.states[0].data);
  }
  for (int row = 0; row < cohort.size() && keeps_optimiser && (!batch.last || run.extendable);
       ++row)
    network.save_optimiser(site_of(row).optimiser, row);
  return true;
}

std::optional<std::vector<SiteResult>> GraphRun::train(
    std::span<const std::size_t> cohort, WorkerContext& worker, const NetworkJobs& jobs,
    const Pause& pause, const std::function<void(const Site&)>& after_epoch) {
  if (!turns[cohort.front()].trains) return deliver(cohort, worker);
  Stream& stream = worker.stream;
  if (recipe.cohort > 1 && !worker.cohort)
    worker.cohort.emplace(stream, recipe.network.graph, recipe.training, recipe.cohort);
  Network& network = worker.cohort ? *worker.cohort : worker.network;
  network.scale_rate(kind_of(cohort.front()));
  std::deque<JobSamples> samples;
  std::vector<LocalTraining> trainings;
  trainings.reserve(cohort.size());
  for (const std::size_t job : cohort) {
    const Site& site = sites[turns[job].client];
    trainings.push_back(
        local_training(turns[job], samples.emplace_back(training_samples(site, jobs, stream))));
    trainings.back().after_epoch = [&] { after_epoch(site); };
  }
  trainings.front().pause = pause;
  if (!worker.cohort && !run.protocol.has_private_steps())
    warm_up(sites[turns[cohort.front()].client], worker, samples.front());

  Cohort clients{cohort, worker.models(recipe, std::ssize(cohort))};
  begin_clients(clients, worker);
  call_hook(&Strategy::before_training, clients);
  if (!train_passes(clients, network, trainings)) return std::nullopt;
  call_hook(&Strategy::after_training, clients);
  std::vector<SiteResult> ended = send(clients, worker);
  for (int row = 0; row < clients.size(); ++row)
    ended[row].seconds =
        clients.progress[row].seconds + clients.stopwatch.elapsed().count() / clients.size();
  return ended;
}

std::vector<SiteResult> GraphRun::send(Cohort& cohort, WorkerContext& worker) {
  std::vector<SiteResult> ended;
  for (int row = 0; row < cohort.size(); ++row) {
    const ClientContext& client = cohort.clients[row];
    const Turn& turn = turns[cohort.jobs[row]];
    Site& site = sites[turn.client];
    // No aggregator sees a model that stays with its client.
    const DeviceSpan kept = batch.needs.trains_own_model ? client.state[0] : client.weights;
    const bool sound = (batch.aggregator && !batch.needs.trains_own_model) ||
                       (client.ops.all_finite(kept) && std::isfinite(cohort.reports[row].loss));
    ended.push_back({cohort.reports[row].loss, sound ? Health::ok : Health::diverged});
    if (batch.aggregator) {
      const FlatRange trainable = batch.layout.trainable();
      if (const Faults& faults = run.protocol.faults;
          faults.scaled.has(site.client, std::ssize(sites)))
        client.ops.scale_update(client.weights.part(trainable), faults.scale,
                                client.global.part(trainable));
      float* residual = client.state.empty() ? nullptr : client.state.back().data;
      run.protocol.compression.apply(
          {client.weights, client.global.data, residual, {0}, {0}, {batch.uplink_key(0, turn)}},
          batch.layout, worker.stream);
      batch.detach(client.weights, 0, turn, worker.stream);
    }
    for (std::size_t i = 0; i < client.state.size(); ++i)
      client.ops.copy(site.state.spans()[i], client.state[i]);
    if (turn.arrives) continue;
    site.early.shape(std::array{NamedArray{"update", batch.layout.size}}, worker.stream.device());
    client.ops.copy(site.early.spans().front(), client.weights);
  }
  add_arrivals(cohort.jobs, worker);
  return ended;
}

/// Brings the updates that were trained ahead.
std::vector<SiteResult> GraphRun::deliver(std::span<const std::size_t> jobs,
                                          WorkerContext& worker) {
  const DeviceSpan weights = worker.models(recipe, std::ssize(jobs));
  for (std::int64_t row = 0; const std::size_t job : jobs)
    VectorOps(worker.stream)
        .copy(weights.slice(row++), sites[turns[job].client].early.spans().front());
  worker.payloads.shape({}, worker.stream.device());
  add_arrivals(jobs, worker);
  for (const std::size_t job : jobs) sites[turns[job].client].early = {};
  return std::vector<SiteResult>(jobs.size());
}

/// The worker's models are those of the jobs. It waits for the stream.
void GraphRun::add_arrivals(std::span<const std::size_t> jobs, WorkerContext& worker) {
  const DeviceSpan weights = worker.models(recipe, std::ssize(jobs));
  std::vector<Sender> senders;
  for (std::int64_t row = 0; row < weights.rows && batch.aggregator; ++row) {
    const Turn& turn = turns[jobs[row]];
    if (!turn.arrives) continue;
    const DeviceSpan own = weights.slice(std::ssize(senders));
    VectorOps(worker.stream).copy(own, weights.slice(row));
    batch.attach(own, 0, turn, worker.stream);
    senders.push_back(
        {0, sites[turn.client].client, static_cast<double>(sites[turn.client].images)});
  }
  if (senders.empty()) return worker.stream.synchronise();
  batch.aggregator->add(senders, worker.weights, worker.payloads.spans(), worker.stream);
}

}  // namespace fedbench
