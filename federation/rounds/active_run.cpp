#include "federation/rounds/active_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fedbench {
namespace {

/// The baselines: a site goes on from its own last model, and there is no server.
class OwnModel final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    return {.client_state = {{"model", layout.whole().count}}, .personal_models = true};
  }
  void personalise(ClientContext& client) const override {
    client.ops.copy(client.weights, client.state[0]);
  }
  void after_training(ClientContext& client) const override {
    client.ops.copy(client.state[0], client.weights);
  }
};

std::int64_t total_of(std::span<const std::int64_t> counts) {
  return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
}

TrainingOptions with_sgd_rate(TrainingOptions training, float rate) {
  if (rate == 0) return training;
  training.optimiser = OptimiserKind::sgd;
  training.learning_rate = rate;
  training.momentum = 0;
  return training;
}

}  // namespace

ClientDesk::ClientDesk(Worker& worker, const RoundPlan& plan, float rate)
    : sgd_rate(rate),
      stream(worker.stream()),
      network(worker.network(plan.graph, with_sgd_rate(plan.training, rate))),
      norm(stream),
      weights(stream.device().allocate(plan.graph.size * sizeof(float))) {}

ActiveRun::ActiveRun(const RoundPlan& plan, int index)
    : plan_(plan),
      index_(index),
      prefix_(fmt::format("run/{}/", index)),
      run_(plan.runs[index]),
      method_(find_method(run_.method)),
      layout_(plan.graph) {
  const MethodRun& run = run_;
  for (const int shard : run.train) images_.push_back(std::ssize(plan.shards.at(shard)));
  check_run(run, images_);
  strategy_ = method_.is_baseline() ? std::make_unique<OwnModel>()
                                    : method_.make(method_.completed(run.hyperparameters));
  needs_ = strategy_->declare(layout_);
  rounds_ = rounds_of(run);
  epochs_ = method_.kind == MethodKind::strategy_by_epoch ? 1 : run.epochs;

  std::vector<int> clients(images_.size());
  std::iota(clients.begin(), clients.end(), 0);
  if (method_.kind == MethodKind::central) {
    sites_.push_back({kServer, clients, total_of(images_)});
  } else if (method_.kind != MethodKind::initial) {
    for (const int client : clients) sites_.push_back({client, {client}, images_[client]});
  }
}

std::size_t ActiveRun::bytes(int ranks) const {
  const std::size_t model = plan_.graph.size * sizeof(float);
  const std::size_t state = DeviceArrays::bytes(needs_.client_state);
  const std::size_t sites = divide_up<std::size_t>(sites_.size(), ranks);
  // A baseline's sites keep their optimiser's two moments as well.
  if (method_.is_baseline()) return model + sites * (state + 2 * model);
  const auto senders = static_cast<int>(std::ceil(sites * run_.participation.sampling));
  const std::size_t with_state = std::min(sites, static_cast<std::size_t>(senders) * rounds_);
  return model + with_state * state + Server::bytes(plan_.graph, needs_, senders);
}

void ActiveRun::start(std::span<const float> weights, ServerTools& tools) {
  global_ = tools.stream.device().allocate(plan_.graph.size * sizeof(float));
  VectorOps(tools.stream).write(global(), weights);
  if (!method_.is_baseline()) {
    ServerSetup setup{plan_.graph, *strategy_, needs_, global(), total_of(images_)};
    if (run_.privacy.enabled()) setup.privacy.emplace(run_.privacy, std::ssize(images_), run_.key);
    setup.first_trained_stage = plan_.training.first_trained_stage;
    server_ = std::make_unique<Server>(setup, tools);
  }
  tools.stream.synchronise();
}

std::vector<std::span<const std::int32_t>> ActiveRun::images_of(int site) const {
  std::vector<std::span<const std::int32_t>> shards;
  for (const int owner : sites_[site].owners) shards.emplace_back(plan_.shards[run_.train[owner]]);
  return shards;
}

bool ActiveRun::scores_along_way() const {
  return run_.score_every > 0 &&
         std::int64_t{round_} * epochs_ % (std::int64_t{run_.score_every} * run_.epochs) == 0;
}

double ActiveRun::later_work() const {
  if (sites_.empty()) return 0;
  const double all = static_cast<double>(total_of(images_)) * epochs_ * (rounds_ - round_);
  if (method_.is_baseline()) return all;
  const auto [sampling, dropout] = run_.participation;
  return all * (run_.privacy.enabled() ? run_.privacy.sampling_rate : sampling) * (1 - dropout);
}

void ActiveRun::next_round() {
  ++round_;
  attendance_ = method_.is_baseline() ? Attendance{} : attendance(run_, images_, round_);
  for (int site = 0; method_.is_baseline() && site < std::ssize(sites_); ++site) {
    if (sites_[site].images > 0) attendance_.reporting.push_back(site);
  }
  results_.assign(attendance_.reporting.size(), std::nullopt);
  own_turns_.clear();
  closed_ = false;
}

void ActiveRun::settle_sites(std::span<const int> ranks) {
  if (needs_.client_state.empty()) return;
  for (std::size_t turn = 0; turn < ranks.size(); ++turn) {
    sites_[attendance_.reporting[turn]].rank = ranks[turn];
  }
}

void ActiveRun::open_round(std::span<const int> ranks, int own_rank, Checkpointer& checkpoints) {
  settle_sites(ranks);
  std::vector<Sender> senders;
  for (const int rank : ranks) {
    const std::size_t turn = senders.size();
    senders.push_back({sites_[attendance_.reporting[turn]].images, rank});
    if (rank != own_rank) continue;
    own_turns_.try_emplace(turn, checkpoints, name_in_round(fmt::format("job/{}", turn)));
  }
  if (server_) server_->open_round(round_, std::move(senders));
}

ClientFault ActiveRun::fault_of(int client) const {
  const auto found = std::ranges::find(run_.faults, client, &ClientFault::client);
  return found == run_.faults.end() ? ClientFault{} : *found;
}

ClientContext ActiveRun::begin_turn(const Site& site, ClientDesk& desk) const {
  ClientContext turn{.ops = VectorOps(desk.stream),
                     .layout = layout_,
                     .round = round_,
                     .global = global(),
                     .server_state = server_ ? server_->state() : std::span<const DeviceSpan>(),
                     .weights = {desk.weights.as<float>(), plan_.graph.size},
                     .state = site.state.spans(),
                     .training = {site.client, site.images},
                     .steps = epochs_ * divide_up<std::int64_t>(site.images, plan_.training.batch),
                     .learning_rate = with_sgd_rate(plan_.training, run_.sgd_rate).learning_rate};
  turn.ops.copy(turn.weights, turn.global);
  if (site.trained()) strategy_->personalise(turn);
  return turn;
}

/// A network sets itself up in its first step at each batch size. Were that timed, it would count
/// against whichever method comes first.
void ActiveRun::warm_up(const Site& site, ClientDesk& desk, const CachedImages& cached) const {
  const std::int64_t full = plan_.training.batch;
  const int owner = *std::ranges::find_if(site.owners, [&](int one) { return images_[one] > 0; });
  const std::int32_t any_image = plan_.shards[run_.train[owner]].front();
  for (const std::size_t batch : {std::min(full, site.images), site.images % full}) {
    if (batch == 0 || !desk.batches_run.insert(batch).second) continue;
    desk.network.set_device_weights(global().data);
    desk.network.train(cached.images(), cached.rows_of(SampleIndices(batch, any_image)), {});
  }
}

/// The keys count epochs over the whole run, and `central` has the first client's. So every method
/// sees the same batches, however it groups the epochs into rounds.
std::optional<double> ActiveRun::run_epochs(const Site& site, ClientDesk& desk,
                                            const CachedImages& cached, TurnProgress& progress,
                                            const Pause& pause,
                                            const std::function<void()>& after_epoch) const {
  DeviceImages images = cached.images();
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> flipped;
  for (const int owner : site.owners) {
    const std::vector<std::int32_t> own = cached.rows_of(plan_.shards[run_.train[owner]]);
    rows.insert(rows.end(), own.begin(), own.end());
    if (fault_of(owner).flip_labels) flipped.insert(flipped.end(), own.begin(), own.end());
  }
  if (!flipped.empty()) {
    auto labels = to_host(desk.stream, images.labels.as<std::int32_t>(), images.count);
    for (const std::int32_t row : flipped) labels[row] = images.classes - 1 - labels[row];
    images.labels = to_device<std::int32_t>(desk.stream, labels);
  }

  std::optional<double> loss = 0;
  for (; progress.epochs < epochs_; ++progress.epochs) {
    const int epoch = (round_ - 1) * epochs_ + progress.epochs + 1;
    const RandomKey key = run_.key.with("epoch").with(std::max(site.client, 0)).with(epoch);
    if (std::isfinite(*loss)) {
      loss = desk.network.train(images, shuffled(rows, key.with("order")), key.with("dropout"),
                                progress.place, pause);
    }
    if (!loss) return std::nullopt;
    progress.place = {};
    after_epoch();
  }
  return loss;
}

/// A turn that has paused goes through the strategy's first calls again, on the same state, and
/// then takes up its network where that was.
std::optional<SiteResult> ActiveRun::train(std::size_t turn, ClientDesk& desk,
                                           const CachedImages& cached, const Pause& pause,
                                           const std::function<void()>& after_epoch) {
  Site& site = sites_[attendance_.reporting[turn]];
  warm_up(site, desk, cached);
  const Stopwatch stopwatch;
  if (!site.trained()) site.state.start(needs_.client_state, desk.stream);
  desk.state_before.shape(needs_.client_state, desk.stream.device());
  desk.state_before.copy_from(site.state, desk.stream);
  desk.payloads.shape(needs_.payloads, desk.stream.device());
  ClientContext client = begin_turn(site, desk);
  client.payloads = desk.payloads.spans();
  strategy_->before_training(client);

  const bool keeps_optimiser = method_.is_baseline() && !run_.restart_optimiser;
  PausedJob& paused = own_turns_.at(turn);
  TurnProgress progress;
  if (const std::optional<Snapshot> state = paused.take()) {
    progress = {static_cast<int>(state->integer("epochs")), restore_training(*state, desk.network),
                state->real("seconds")};
  } else {
    desk.network.set_device_weights(client.weights.data);
    if (keeps_optimiser && site.trained()) desk.network.restore_optimiser(site.optimiser);
  }
  desk.network.correct_steps(client.correction);
  const std::optional<double> loss = run_epochs(site, desk, cached, progress, pause, after_epoch);
  if (!loss) {
    site.state.copy_from(desk.state_before, desk.stream);
    Snapshot state;
    put_training(state, desk.network, progress.place);
    state.put_integer("epochs", progress.epochs);
    state.put_real("seconds", progress.seconds + stopwatch.elapsed().count());
    paused.hold(std::move(state));
    return std::nullopt;
  }

  client.training.loss = *loss;
  if (keeps_optimiser && !in_last_round()) desk.network.save_optimiser(site.optimiser);
  desk.stream.copy(client.weights.data, desk.network.device_weights(), desk.weights.bytes());
  strategy_->after_training(client);
  const double reported = client.training.loss;
  const bool sound = server_ ? send(turn, client, desk)
                             : desk.norm.all_finite(client.weights) && std::isfinite(reported);
  return SiteResult{reported, sound, progress.seconds + stopwatch.elapsed().count()};
}

bool ActiveRun::send(std::size_t turn, const ClientContext& client, ClientDesk& desk) {
  if (const float scale = fault_of(client.training.client).scale; scale != 1) {
    desk.stream.run(op::AddScaled{layout_.trainable().count, 1, client.global.data, scale,
                                  client.weights.data, client.global.data, client.weights.data});
  }
  return server_->receive(turn, client.weights, client.payloads, desk.stream, desk.norm);
}

void ActiveRun::end_turn(std::size_t turn, const SiteResult& result) {
  results_[turn] = result;
  sites_[attendance_.reporting[turn]].last_round = round_;
}

std::vector<ClientTraining> ActiveRun::trainings() const {
  std::vector<ClientTraining> trained;
  for (const std::optional<SiteResult>& result : results_) {
    const Site& site = sites_[attendance_.reporting[trained.size()]];
    trained.push_back({site.client, site.images, result.value().loss});
  }
  return trained;
}

void ActiveRun::close_round(RoundReport& report, PhaseLog& phases) {
  closed_ = true;
  report.round = round_;
  report.trained = trainings();
  double slowest = 0;
  for (const std::optional<SiteResult>& result : results_) {
    report.training_seconds += result->seconds;
    slowest = std::max(slowest, result->seconds);
    report.diverged |= !result->sound;
  }
  report.fit_seconds += slowest;
  if (!server_) return;

  constexpr std::int64_t kFloat = sizeof(float);
  const std::int64_t model = layout_.values([](const Parameter& /*any*/) { return true; });
  report.bytes_to_server += std::ssize(results_) * (model + needs_.extra_to_server) * kFloat;
  report.bytes_to_clients += attendance_.invited * (model + needs_.extra_to_client) * kFloat;
  if (report.diverged) return;
  const Stopwatch aggregating;
  report.diverged = !server_->close_round(report.trained);
  report.fit_seconds += aggregating.elapsed().count();
  phases.count(server_->reduced_bytes());
}

std::vector<int> ActiveRun::trained_sites() const {
  std::vector<int> trained;
  for (int site = 0; site < std::ssize(sites_); ++site) {
    if (sites_[site].trained()) trained.push_back(site);
  }
  return trained;
}

std::vector<int> ActiveRun::models_that_score(const ScoredShard& shard) const {
  if (sites_.empty() || !needs_.personal_models) return {kGlobalModel};
  if (method_.kind == MethodKind::central) return {0};
  if (shard.client != kServer)
    return {sites_.at(shard.client).trained() ? shard.client : kGlobalModel};
  return method_.is_baseline() ? trained_sites() : std::vector{kGlobalModel};
}

std::vector<int> ActiveRun::final_models() const {
  std::vector<int> models = needs_.personal_models ? trained_sites() : std::vector<int>();
  if (server_ || sites_.empty()) models.insert(models.begin(), kGlobalModel);
  return models;
}

void ActiveRun::load(int model, ClientDesk& desk) const {
  desk.network.set_device_weights(
      model == kGlobalModel ? global().data : begin_turn(sites_[model], desk).weights.data);
}

}  // namespace fedbench
