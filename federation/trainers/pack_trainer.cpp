#include "federation/trainers/pack_trainer.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "federation/simulation/round_loop.hpp"
#include "models/mlp.hpp"

namespace fedbench {
namespace {

/// The trainer of one batch, whose model i is the pack's member i.
class PackTrainer final : public Trainer {
 public:
  PackTrainer(const PackedPlan& plan, std::span<const int> members, Stream& stream,
              std::span<FederationOutcome> outcomes)
      : plan_(plan), stream_(stream), reducer_(stream, this_rank_) {
    std::int64_t clients = 0;
    for (const int index : members) {
      members_.push_back({plan.federations[index], outcomes[index], clients});
      clients += std::ssize(plan.federations[index].clients());
    }
    load_data();
  }

  void start(Batch& batch) override {
    std::vector<float> models(batch.global().size());
    std::vector<double> examples;
    for (int model = 0; const Member& member : members_) {
      const FederationOutcome& outcome = member.outcome;
      std::ranges::copy(
          outcome.paused ? outcome.weights : initial_mlp(plan_.mlp.shape, member.plan.start_key),
          &models[model * batch.layout.size]);
      if (outcome.paused) batch.health[model] = outcome.scores.back().health;
      examples.push_back(0);
      for (const RowRange& rows : member.plan.clients()) examples.back() += rows.count;
      ++model;
    }
    // A federation of one client has the most noise, and the sums' units must not depend on the
    // pack.
    batch.start(models, std::move(examples), reducer_, 1);
    states_.start(batch.needs.client_state, stream_,
                  members_.back().first_client + std::ssize(members_.back().plan.clients()));
    cohort_.emplace(plan_.mlp, batch, features_.as<float>(), states_, stream_, 0);
    const auto rounds_done = static_cast<int>(members_.front().outcome.scores.size());
    batch.begin_round(rounds_done * batch.protocol.aggregations_in_round() + 1);
    if (rounds_done > 0) move_state(batch, true);
  }

  void open_round(Batches& batches) override {
    if (batches.empty()) return;
    Batch& batch = batches.front();
    clients_.clear();
    for (int model = 0; model < batch.models(); ++model) {
      Turnout& turnout = batch.aggregator->turnouts()[model] = {};
      if (batch.health[model] != Health::ok) continue;
      const Member& member = members_[model];
      const RandomKey order_key = batch.federations[model].order_key.with(batch.round);
      for (std::int64_t client = 0; client < std::ssize(member.plan.clients()); ++client) {
        if (!batch.samplers[model].reports(client)) continue;
        const auto [first, count] = member.plan.clients()[client];
        clients_.push_back({model, count, member.first_row + first, order_key.with(client)});
        cohort_->add(model, client, count, member.first_client + client);
        turnout.weight += count;
        if (!batch.needs.every_model) continue;
        turnout.reports.push_back(
            {client, count, 0, batch.work(plan_.mlp.schedule.batch).steps_of(count)});
        turnout.ranks.push_back(0);
      }
    }
    batch.aggregator->open_round(batch.round);
  }

  void fit(Batches& batches) override {
    Batch& batch = batches.front();
    const LocalWork work = batch.work(plan_.mlp.schedule.batch);
    for (const auto& [model, client, examples] : cohort_->senders()) {
      const auto count = static_cast<std::int64_t>(examples);
      members_[model].outcome.client_steps += work.steps_of(count);
      done.samples += work.samples_of(count);
      ++done.client_updates;
    }
    cohort_->train(refill(device_clients_, clients_, stream_), examples_.as<std::int32_t>(),
                   batch.health);
  }

  void evaluate(Batches& batches) override {
    Batch& batch = batches.front();
    if (batch.completed_round() == 0) return;
    const Stopwatch stopwatch;
    stream_.run(op::PredictMlps{.shape = plan_.mlp.shape,
                                .query_count = query_count_,
                                .row_count = predicted_rows_,
                                .queries = queries_.as<MlpQuery>(),
                                .features = features_.as<float>(),
                                .models = batch.global().data,
                                .probabilities = probabilities_.as<float>()});
    std::vector<BinaryScore> scores = scorer_->measure(probabilities_.as<float>());
    for (int model = 0; model < batch.models(); ++model) {
      BinaryScore& score = scores[model];
      Health& health = batch.health[model];
      if (health != Health::ok) score = {.n = score.n, .health = health};
      health = score.health;
      members_[model].outcome.scores.push_back(score);
      if (!batch.timelines.empty())
        members_[model].outcome.usage.push_back(batch.timelines[model].usage);
    }
    done.scoring_seconds += stopwatch.elapsed().count();
    if (batch.last) keep_outcomes(batch, false);
  }

  void keep_outcomes(Batch& batch, bool paused) {
    const std::vector<float> models = VectorOps(stream_).read(batch.global());
    for (int model = 0; model < batch.models(); ++model) {
      FederationOutcome& outcome = members_[model].outcome;
      outcome.paused = paused;
      outcome.weights.assign(plan_.mlp.shape.parameters(), std::numeric_limits<float>::quiet_NaN());
      if (batch.health[model] != Health::ok) continue;
      std::copy_n(&models[model * batch.layout.size], outcome.weights.size(),
                  outcome.weights.begin());
    }
    if (paused) move_state(batch, false);
  }

  WorkDone done;

 private:
  struct Member {
    const SmallFederation& plan;
    FederationOutcome& outcome;
    std::int64_t first_client;   ///< Its first client's index in the pack.
    std::int64_t first_row = 0;  ///< The row of the pack's data at which its own begins.
  };

  void load_data() {
    std::vector<float> features;
    std::vector<std::int32_t> examples;
    std::map<int, std::int64_t> first_rows;
    std::vector<MlpQuery> queries;
    std::vector<ScoredRows> sets;
    sets.reserve(members_.size());
    for (std::int32_t model = 0; model < std::ssize(members_); ++model) {
      Member& member = members_[model];
      const auto [found, is_new] = first_rows.emplace(member.plan.data, examples.size());
      if (is_new) {
        const LabelledRows rows = plan_.make_data(member.plan.data);
        features.insert(features.end(), rows.features.begin(), rows.features.end());
        examples.insert(examples.end(), rows.labels.begin(), rows.labels.end());
      }
      member.first_row = found->second;
      const RowRange test = member.plan.test;
      const RowRange trained = plan_.threshold_rows(member.plan);
      sets.push_back({test.count, trained.count, member.first_row + test.first, predicted_rows_});
      for (const RowRange rows : {test, trained}) {
        if (rows.count > 0)
          queries.push_back({model, rows.count, member.first_row + rows.first, predicted_rows_});
        predicted_rows_ += rows.count;
      }
    }
    for (std::int32_t row = 0; row < std::ssize(examples); ++row) examples[row] += 2 * row;
    features_ = to_device<float>(stream_, features);
    examples_ = to_device<std::int32_t>(stream_, examples);
    queries_ = to_device<MlpQuery>(stream_, queries);
    query_count_ = static_cast<int>(queries.size());
    probabilities_ = stream_.device().allocate(predicted_rows_ * sizeof(float));
    scorer_.emplace(stream_, sets, examples, examples_.as<std::int32_t>(), plan_.threshold);
  }

  /// Moves the strategy's state from the outcomes to the device, or back.
  void move_state(Batch& batch, bool to_the_device) {
    const VectorOps ops(stream_);
    for (int model = 0; const Member& member : members_) {
      std::vector<DeviceSpan> spans = batch.aggregator->server_state().slice(model, 1);
      std::ranges::copy(states_.slice(member.first_client, std::ssize(member.plan.clients())),
                        std::back_inserter(spans));
      if (!batch.timelines.empty()) {
        Timeline& timeline = batch.timelines[model];
        timeline.usage.masking_seconds = member.outcome.usage.back().masking_seconds;
        for (const int version : timeline.versions(true)) {
          if (version < batch.round - 1)
            spans.push_back(batch.hold_version(version, stream_.device()).slice(model));
        }
      }
      ++model;
      const std::vector<float> kept = std::exchange(member.outcome.state, {});
      for (std::span rest(kept); const DeviceSpan& span : spans) {
        if (!to_the_device) {
          std::ranges::copy(ops.read(span), std::back_inserter(member.outcome.state));
          continue;
        }
        if (std::ssize(rest) < span.size()) Snapshot::refuse("state");
        ops.write(span, rest.first(span.size()));
        rest = rest.subspan(span.size());
      }
    }
  }

  const PackedPlan& plan_;
  Stream& stream_;
  LoneCollectives this_rank_;
  Reducer reducer_;
  std::vector<Member> members_;
  std::vector<MlpClient> clients_;  ///< Those of the open round.
  int query_count_ = 0;
  std::int64_t predicted_rows_ = 0;
  Buffer features_, examples_, queries_, probabilities_, device_clients_;
  std::optional<BinaryScorer> scorer_;
  DeviceArrays states_;
  std::optional<MlpCohort> cohort_;
};

}  // namespace

RowRange PackedPlan::threshold_rows(const SmallFederation& federation) const {
  if (threshold) return {};
  const std::vector<RowRange>& clients = federation.clients();
  return {clients.front().first,
          clients.back().first + clients.back().count - clients.front().first};
}

double PackedPlan::steps(const SmallFederation& federation, std::int64_t rows) const {
  const Protocol& protocol = protocols[federation.protocol];
  return static_cast<double>(
             LocalWork{protocol.epochs, protocol.steps, mlp.schedule.batch}.steps_of(rows)) *
         protocol.rounds;
}

double PackedPlan::planned_steps(const SmallFederation& federation) const {
  double all = 0;
  for (const RowRange& rows : federation.clients()) all += steps(federation, rows.count);
  return all;
}

WorkDone run_pack(const PackedPlan& plan, std::span<const int> members, Stream& stream,
                  std::span<FederationOutcome> outcomes, const std::function<void(double)>& advance,
                  const Pause& pause) {
  const Stopwatch stopwatch;
  const Protocol& protocol = plan.protocols[plan.federations[members.front()].protocol];
  std::vector<Federation> federations;
  double steps = 0;
  for (const int index : members) {
    federations.push_back(plan.federations[index].federation);
    steps += plan.planned_steps(plan.federations[index]);
    outcomes[index].scores.reserve(protocol.rounds);
  }
  const WeightLayout layout(plan.mlp.shape);
  PackTrainer trainer(plan, members, stream, outcomes);
  Batches batches;
  batches.emplace_back(0, protocol, std::move(federations), layout);
  RoundLoop loop(std::move(batches), trainer);
  // It pauses only between the protocol's rounds, so the scores say how far it has come.
  do {
    for (int step = 0; step < protocol.aggregations_in_round(); ++step) loop.step();
    advance(steps / protocol.rounds);
  } while (!loop.done() && !pause.wanted());
  if (!loop.done()) trainer.keep_outcomes(loop.active().front(), true);
  trainer.done.seconds = stopwatch.elapsed().count();
  return trainer.done;
}

}  // namespace fedbench
