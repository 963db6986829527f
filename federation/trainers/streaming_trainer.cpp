#include "federation/trainers/streaming_trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace fedbench {

struct StreamingTrainer::WorkerCohort : MlpCohort {
  WorkerCohort(StreamingTrainer& trainer, Batch& batch, const State& state, Worker& worker)
      : MlpCohort(trainer.plan_.mlp, batch, trainer.features_.as<float>(), state.client_state,
                  worker.stream(), worker.index()),
        roster(trainer.makers_, worker.stream()) {}

  Roster roster;
};

StreamingTrainer::StreamingTrainer(const StreamingPlan& plan,
                                   std::function<void(const StreamedRound&)> report,
                                   Executor& executor, std::optional<CohortLimits> limits)
    : plan_(plan),
      report_(std::move(report)),
      executor_(executor),
      limits_(limits),
      layout_(plan.mlp.shape),
      workers_(executor.layout().threads) {
  // A GPU gets at least two, so that one gathers its clients while the other's cohort trains.
  if (executor.layout().on_gpu())
    workers_ = std::min(std::max(workers_, 2), executor.machine().jobs_per_gpu);
  if (executor.dry()) return;
  reducer_.emplace(executor.stream(), executor.collectives());
  features_ = to_device<float>(executor.stream(), plan.features);
  makers_.reserve(plan.federations.size());
  for (int model = 0; model < std::ssize(plan.federations); ++model)
    makers_.push_back(clients_of(model).open(executor.stream()));
  executor.stream().synchronise();  // The workers' streams read these.
}

const StreamedClients& StreamingTrainer::clients_of(int model) const {
  return static_cast<const StreamedClients&>(*plan_.federations[model].clients);
}

CohortLimits StreamingTrainer::limits_of(const Batch& batch) const {
  constexpr std::int64_t kMebibyte = 1 << 20;
  if (limits_) return *limits_;
  const Layout& layout = executor_.layout();
  const auto client = static_cast<std::int64_t>(MlpCohort::client_bytes(layout_, batch.needs));
  if (!layout.on_gpu())
    return {std::clamp<std::int64_t>(kMebibyte / 2 / client, 16, 1024), 1 << 15};
  const auto share = static_cast<std::int64_t>(layout.device.memory_bytes) / layout.ranks_on_device;
  const std::int64_t bytes = std::clamp(share / 8, kMebibyte, 4096 * kMebibyte) / workers_;
  return {std::clamp<std::int64_t>(bytes / 4 / client, 1, 8192), bytes / 4};
}

Batches StreamingTrainer::make_batches() {
  Batches batches;
  std::int64_t clients = 0;
  for (const Protocol& protocol : plan_.protocols) {
    const Batch& batch = batches.emplace_back(batches.size(), protocol, plan_.federations, layout_);
    State& state = states_[batch.index];
    state.bounds = {clients};
    for (int model = 0; model < batch.models(); ++model) {
      state.bounds.push_back(clients += clients_of(model).clients());
      state.order.emplace_back(model, 0);
    }
    std::ranges::stable_sort(state.order, std::greater(), [&](const auto& one) {
      return clients_of(one.first).expected_size().mean;
    });
    const ClientShards shards = shards_of(state);
    for (std::int64_t own = 0; auto& [model, end] : state.order)
      end = own += shards.count(model, executor_.rank());
  }
  declare_needs(batches);
  return batches;
}

double StreamingTrainer::work(const Batch& batch) const {
  double examples = 0;
  for (int model = 0; model < batch.models(); ++model) {
    const double mean = clients_of(model).expected_size().mean;
    examples += mean * batch.work(plan_.mlp.schedule.batch).passes(mean) *
                static_cast<double>(clients_of(model).clients());
  }
  return examples * batch.reporting_share();
}

bool StreamingTrainer::take_clients(const Batch& batch, State& state, Roster& roster,
                                    const std::function<bool(int, std::int64_t)>& wanted) const {
  const ClientShards shards = shards_of(state);
  const CohortLimits limits = limits_of(batch);
  const int rank = executor_.rank();
  roster.clear();
  double examples = 0;
  double most = 0;
  for (int last = -1;
       roster.size() < limits.clients && examples < static_cast<double>(limits.examples);) {
    const std::int64_t taken = state.cursor++;
    if (taken >= state.order.back().second) break;
    const auto [model, end] =
        *std::ranges::upper_bound(state.order, taken, {}, &std::pair<int, std::int64_t>::second);
    const std::int64_t position = taken - (end - shards.count(model, rank));
    const std::int64_t client = shards.first(model, rank) + position * executor_.ranks();
    if (!wanted(model, client)) continue;
    const StreamedClients& source = clients_of(model);
    if (std::exchange(last, model) != model) most = source.expected_size().most;
    examples += most;
    roster.add(model,
               ClientTicket::of(client, batch.protocol.faults.flip.has(client, source.clients())));
  }
  if (roster.size() == 0) return false;
  roster.count();
  return true;
}

std::vector<double> StreamingTrainer::count_examples(Batch& batch, bool reporting_only) {
  State& state = states_.at(batch.index);
  // Under `every_model`, each reporting client's own count follows the federations' totals.
  std::vector<std::vector<std::int32_t>> listed(batch.models());
  std::vector<std::size_t> firsts{listed.size()};
  for (int model = 0; model < batch.models(); ++model) {
    if (reporting_only && batch.needs.every_model)
      listed[model] = batch.samplers[model].reporting();
    firsts.push_back(firsts.back() + listed[model].size());
  }
  std::vector<std::int64_t> counts(firsts.back());
  const auto wanted = [&](int model, std::int64_t client) {
    return !reporting_only || batch.samplers[model].reports(client);
  };
  const auto count_own = [&](Worker& worker) {
    std::vector<std::int64_t> totals(batch.models());
    Roster roster(makers_, worker.stream());
    while (take_clients(batch, state, roster, wanted)) {
      roster.for_each([&](int model, std::int64_t client, std::int32_t examples) {
        totals[model] += examples;
        const auto found = std::ranges::lower_bound(listed[model], client);
        if (found != listed[model].end())
          counts[firsts[model] + (found - listed[model].begin())] = examples;
      });
    }
    const std::lock_guard lock(counting_);
    std::ranges::transform(totals, counts, counts.begin(), std::plus());
    if (!reporting_only) state.own_examples += std::reduce(totals.begin(), totals.end());
  };
  executor_.phases().enter("count");
  state.cursor = 0;
  executor_.workers().run(std::vector(workers_, Task{.run = count_own}));
  executor_.phases().enter("wait");
  executor_.sum(counts);

  for (int model = 0; model < batch.models() && reporting_only; ++model) {
    Turnout& turnout = batch.aggregator->turnouts()[model] = {};
    for (std::size_t index = 0; index < listed[model].size(); ++index) {
      const std::int64_t count = counts[firsts[model] + index];
      if (count == 0) continue;
      turnout.reports.push_back(
          {listed[model][index], count, 0, batch.work(plan_.mlp.schedule.batch).steps_of(count)});
      turnout.ranks.push_back(shards_of(state).rank_of(model, listed[model][index]));
    }
  }
  return {counts.begin(), counts.begin() + batch.models()};
}

void StreamingTrainer::start(Batch& batch) {
  batch.begin_round(1);
  if (executor_.dry()) return;
  State& state = states_.at(batch.index);
  state.examples = count_examples(batch, false);
  std::vector<float> models;
  std::int64_t fewest_clients = std::numeric_limits<std::int64_t>::max();
  for (const Federation& federation : batch.federations) {
    models.insert(models.end(), plan_.start.begin(), plan_.start.end());
    fewest_clients = std::min(fewest_clients, federation.clients->clients());
  }
  state.client_state.start(batch.needs.client_state, executor_.stream(), state.order.back().second);
  batch.start(models, state.examples, *reducer_, fewest_clients, workers_);
  state.resumed = executor_.checkpoints().resumes();
  if (state.resumed) executor_.together([&] { restore_models(batch); });
}

void StreamingTrainer::open_round(Batches& batches) {
  for (Batch& batch : batches) {
    if (executor_.dry()) break;
    State& state = states_.at(batch.index);
    // A share under privacy does not depend on who else reports.
    const bool is_partial = batch.reporting_share() < 1 || batch.protocol.system.has_clock;
    const bool recounts =
        batch.needs.every_model || (is_partial && !batch.protocol.privacy.enabled());
    const std::vector<double> examples = recounts ? count_examples(batch, true) : state.examples;
    for (int model = 0; model < batch.models(); ++model)
      batch.aggregator->turnouts()[model].weight = examples[model];
    batch.aggregator->open_round(batch.round);
    state.cursor = 0;
    state.counts.assign(kCounts * examples.size(), 0);
    state.trained_before.clear();
    if (std::exchange(state.resumed, false)) executor_.together([&] { restore_round(batch); });
  }
}

bool StreamingTrainer::train_own_clients(Batch& batch, Worker& worker) {
  State& state = states_.at(batch.index);
  if (state.cursor >= state.order.back().second) return true;
  auto& cohort = worker.keep<WorkerCohort>(&state, *this, batch, state, worker);
  const ClientShards shards = shards_of(state);
  const Pause pause = executor_.checkpoints().pause();
  const std::size_t models = batch.models();
  std::vector<std::int64_t> counts(state.counts.size());
  std::vector<Health> health(models);
  const LocalWork work = batch.work(plan_.mlp.schedule.batch);
  std::int64_t samples = 0;
  const auto wanted = [&](int model, std::int64_t client) {
    const auto had_it = [&](const TrainedClients& trained) { return trained.has(model, client); };
    return batch.health[model] == Health::ok && batch.samplers[model].reports(client) &&
           std::ranges::none_of(state.trained_before, had_it);
  };

  Roster& roster = cohort.roster;
  bool ended = true;
  while (ended && take_clients(batch, state, roster, wanted)) {
    if (roster.size() == 0) continue;
    const NamedRange range(worker.stream().device(),
                           fmt::format("clients: {}", roster.size()).c_str());
    roster.make(batch);
    double examples = 0;
    roster.for_each([&](int model, std::int64_t client, std::int32_t count) {
      cohort.add(model, client, count, shards.row_of(model, client));
      ++counts[kClients * models + model];
      counts[kExamples * models + model] += count;
      counts[kSteps * models + model] += work.steps_of(count);
      samples += work.samples_of(count);
      examples += count;
    });
    cohort.train(roster.clients(), roster.examples(), health);
    executor_.progress().advance_share(examples * batch.epochs / own_work_);
    // A cohort that is not full had the last clients, and leaves nothing to pause for.
    ended = state.cursor > state.order.back().second || !pause.wanted();
  }

  const std::lock_guard lock(counting_);
  for (std::size_t model = 0; model < models; ++model) {
    if (health[model] != Health::ok)
      ++counts[(health[model] == Health::diverged ? kDiverged : kOverflowed) * models + model];
    executor_.phases().add({std::exchange(samples, 0), counts[kClients * models + model]});
  }
  std::ranges::transform(counts, state.counts, state.counts.begin(), std::plus());
  return ended;
}

/// Each worker has one job, which takes this rank's clients until none is left.
void StreamingTrainer::fit(Batches& batches) {
  if (executor_.dry()) return executor_.map("train", expected_jobs(batches));
  own_work_ = 1;
  for (const Batch& batch : batches) {
    own_work_ += static_cast<double>(states_.at(batch.index).own_examples) * batch.epochs *
                 batch.reporting_share();
  }
  const auto train = [&](Worker& worker) -> std::optional<std::string> {
    for (Batch& batch : batches) {
      if (!train_own_clients(batch, worker)) return std::nullopt;
    }
    return "";
  };
  executor_.map(
      "train",
      std::vector(workers_, Job{.placement = {.cost = 1, .rank = executor_.rank()}, .run = train}));

  executor_.phases().enter("average");
  for (Batch& batch : batches) {
    std::vector<std::int64_t>& counts = states_.at(batch.index).counts;
    executor_.sum(counts);
    for (int model = 0; model < batch.models(); ++model) {
      if (counts[kOverflowed * batch.models() + model] > 0)
        worsen(batch.health[model], Health::overflow);
      if (counts[kDiverged * batch.models() + model] > 0)
        worsen(batch.health[model], Health::diverged);
    }
  }
}

void StreamingTrainer::evaluate(Batches& batches) {
  if (executor_.dry()) return;
  for (const Batch& batch : batches) executor_.phases().count(batch.aggregator->reduced_bytes());
  executor_.phases().enter("evaluate");
  Stream& stream = executor_.stream();
  const auto rows = static_cast<std::int32_t>(plan_.features.size() / plan_.mlp.shape.widths[0]);
  for (const Batch& batch : batches) {
    if (executor_.rank() != 0 || batch.completed_round() == 0) continue;
    const int models = batch.models();
    std::vector<MlpQuery> queries(models);
    for (int model = 0; model < models; ++model)
      queries[model] = {model, rows, 0, std::int64_t{model} * rows};
    const Buffer device_queries = to_device<MlpQuery>(stream, queries);
    const Buffer probabilities = stream.device().allocate(sizeof(float) * models * rows);
    stream.run(op::PredictMlps{plan_.mlp.shape, models, std::int64_t{models} * rows,
                               device_queries.as<MlpQuery>(), features_.as<float>(),
                               batch.global().data, probabilities.as<float>()});
    std::vector<float> scores =
        to_host(stream, probabilities.as<float>(), probabilities.bytes() / sizeof(float));
    const std::vector<float> weights = VectorOps(stream).read(batch.global());
    const std::vector<std::int64_t>& counts = states_.at(batch.index).counts;
    for (int model = 0; model < models; ++model) {
      const auto own = std::span(scores).subspan(queries[model].first_result, rows);
      if (batch.health[model] != Health::ok)
        std::ranges::fill(own, std::numeric_limits<float>::quiet_NaN());
      report_({batch.index, model, batch.completed_round(), batch.health[model],
               counts[kClients * models + model], counts[kExamples * models + model],
               counts[kSteps * models + model], own,
               std::span(weights).subspan(model * layout_.size, layout_.size),
               batch.timelines.empty() ? Usage{} : batch.timelines[model].usage});
    }
  }
}

}  // namespace fedbench
