#include "federation/pack.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

#include "models/mlp.hpp"
#include "mpi/exact_average.hpp"

namespace fedbench {
namespace {

/// Member i of a pack has model i.
class RunningPack {
 public:
  RunningPack(const PackedPlan& plan, std::span<const int> members, Stream& stream,
              std::span<FederationOutcome> outcomes)
      : plan_(plan),
        course_(plan.courses[plan.federations[members.front()].course]),
        stream_(stream),
        size_(plan.shape.size()),
        // A federation of one client has the most noise. The units must not depend on the pack.
        fraction_bits_(course_.privacy.enabled()
                           ? PrivateAveraging(course_.privacy, 1, {}).fraction_bits()
                           : kWeightFractionBits) {
    for (const int index : members) {
      const SmallFederation& federation = plan.federations[index];
      members_.push_back({.federation = &federation,
                          .outcome = &outcomes[index],
                          .privacy = {course_.privacy, std::ssize(federation.clients),
                                      federation.key.with("privacy")},
                          .order_key = federation.key.with("order")});
    }
    std::ranges::stable_sort(members_, {}, [](const Member& m) { return m.federation->server; });
    load_data();
    load_models();
  }

  void run_round(int round) {
    stream_.fill(sums_.as(), 0, sums_.bytes());
    train_clients(round);
    if (course_.privacy.noise_multiplier > 0) add_noise(round);
    apply_updates(round);
    stream_.synchronise();  // So that only scoring is timed as such.
    const Stopwatch scoring;
    evaluate();
    done_.scoring_seconds += scoring.elapsed().count();
  }

  [[nodiscard]] const WorkDone& done() const { return done_; }

  void keep_weights() {
    const std::vector<float> models =
        to_host(stream_, models_.as<float>(), members_.size() * size_);
    for (std::size_t index = 0; index < members_.size(); ++index) {
      std::vector<float>& weights = members_[index].outcome->weights;
      weights.assign(plan_.shape.parameters(), std::numeric_limits<float>::quiet_NaN());
      if (!members_[index].diverged) {
        std::copy_n(&models[index * size_], weights.size(), weights.begin());
      }
    }
  }

  void keep_moments() {
    const std::size_t all = members_.size() * size_;
    const std::vector<float> moments = to_host(stream_, moments_.as<float>(), 2 * all);
    for (std::size_t index = 0; index < members_.size(); ++index) {
      std::vector<float>& kept = members_[index].outcome->moments;
      for (const float* own : {&moments[index * size_], &moments[all + index * size_]}) {
        kept.insert(kept.end(), own, own + plan_.shape.parameters());
      }
    }
  }

 private:
  struct Member {
    const SmallFederation* federation;
    FederationOutcome* outcome;
    PrivateAveraging privacy;
    RandomKey order_key;
    std::int64_t first_row = 0;  ///< Of its data, among the pack's.
    bool diverged = false;
  };

  void load_data() {
    std::vector<float> features;
    std::map<int, std::int64_t> first_rows;
    std::vector<MlpQuery> queries;
    for (Member& member : members_) {
      const SmallFederation& federation = *member.federation;
      const auto [place, is_new] = first_rows.emplace(federation.data, labels_.size());
      if (is_new) {
        const LabelledRows rows = plan_.make_data(federation.data);
        features.insert(features.end(), rows.features.begin(), rows.features.end());
        labels_.insert(labels_.end(), rows.labels.begin(), rows.labels.end());
      }
      member.first_row = place->second;
      for (const RowRange rows : {federation.test, plan_.threshold_rows(federation)}) {
        if (rows.count == 0) continue;
        queries.push_back({.model = static_cast<std::int32_t>(&member - members_.data()),
                           .count = rows.count,
                           .first_row = member.first_row + rows.first,
                           .first_result = scored_rows_});
        scored_rows_ += rows.count;
      }
    }
    std::vector<std::int32_t> examples(labels_.size());
    for (std::int32_t row = 0; row < std::ssize(examples); ++row) {
      examples[row] = 2 * row + labels_[row];
    }
    features_ = to_device<float>(stream_, features);
    examples_ = to_device<std::int32_t>(stream_, examples);
    queries_ = to_device<MlpQuery>(stream_, queries);
    query_count_ = static_cast<int>(queries.size());
    probabilities_ = stream_.device().allocate(scored_rows_ * sizeof(float));
    host_probabilities_.resize(scored_rows_);
  }

  void load_models() {
    const std::size_t all = members_.size() * size_;
    const std::ptrdiff_t parameters = plan_.shape.parameters();
    std::vector<float> models(all);
    std::vector<float> moments(2 * all);
    std::size_t clients = 0;
    for (std::size_t first = 0; Member & member : members_) {
      FederationOutcome& outcome = *member.outcome;
      if (outcome.paused()) {
        member.diverged = outcome.scores.back().diverged();
        std::ranges::copy(outcome.weights, &models[first]);
        const std::vector<float> kept = std::exchange(outcome.moments, {});
        std::copy_n(kept.begin(), parameters, &moments[first]);
        std::copy_n(kept.begin() + parameters, parameters, &moments[all + first]);
      } else {
        std::ranges::copy(initial_mlp(plan_.shape, member.federation->start_key), &models[first]);
      }
      clients += member.federation->clients.size();
      first += size_;
    }
    models_ = to_device<float>(stream_, models);
    moments_ = to_device<float>(stream_, moments);
    Device& device = stream_.device();
    diverged_ = device.allocate(members_.size() * sizeof(std::int32_t));
    stream_.fill(diverged_.as(), 0, diverged_.bytes());
    sums_ = device.allocate(models.size() * sizeof(std::int64_t));
    clients_ = device.allocate(clients * sizeof(MlpClient));
    shares_ = device.allocate(clients * sizeof(double));
    trained_ = device.allocate(clients * size_ * sizeof(float));
  }

  void train_clients(int round) {
    std::vector<MlpClient> clients;
    std::vector<double> shares;
    std::int64_t examples = 0;
    const bool privately = course_.privacy.enabled();
    for (std::int32_t index = 0; index < std::ssize(members_); ++index) {
      const Member& member = members_[index];
      if (member.diverged) continue;
      const std::vector<RowRange>& own = member.federation->clients;
      double all_rows = 0;
      for (const RowRange& rows : own) all_rows += rows.count;
      const RandomKey key = member.order_key.with(round);
      for (std::int64_t client = 0; client < std::ssize(own); ++client) {
        const auto [first, count] = own[client];
        if (count == 0 || (privately && !member.privacy.samples(round, client))) continue;
        clients.push_back({index, count, member.first_row + first, key.with(client)});
        shares.push_back(privately ? member.privacy.share(count) : count / all_rows);
        examples += count;
        member.outcome->client_steps += plan_.round_steps(member.federation->course, count);
      }
    }
    done_.samples += examples * course_.schedule.epochs;
    done_.client_updates += std::ssize(clients);
    if (clients.empty()) return;
    stream_.upload(clients_.as(), clients.data(), std::span(clients).size_bytes());
    stream_.upload(shares_.as(), shares.data(), std::span(shares).size_bytes());
    stream_.run(op::TrainMlps{.shape = plan_.shape,
                              .schedule = course_.schedule,
                              .client_count = static_cast<int>(clients.size()),
                              .example_count = examples,
                              .clients = clients_.as<MlpClient>(),
                              .examples = examples_.as<std::int32_t>(),
                              .features = features_.as<float>(),
                              .models = models_.as<float>(),
                              .trained = trained_.as<float>()});
    stream_.run(op::SumMlpUpdates{.size = static_cast<int>(size_),
                                  .client_count = static_cast<int>(clients.size()),
                                  .clients = clients_.as<MlpClient>(),
                                  .shares = shares_.as<double>(),
                                  .trained = trained_.as<float>(),
                                  .models = models_.as<float>(),
                                  .clip = course_.privacy.clip,
                                  .fraction_bits = fraction_bits_,
                                  .sums = sums_.as<std::int64_t>(),
                                  .diverged = diverged_.as<std::int32_t>()});
  }

  void add_noise(int round) {
    const std::int64_t parameters = plan_.shape.parameters();
    auto* sum = sums_.as<std::int64_t>();
    for (const Member& member : members_) {
      stream_.run(op::AddNoise{.count = size_,
                               .key = member.privacy.noise_key(round),
                               .first = 0,
                               .deviation = member.privacy.noise_deviation(),
                               .fraction_bits = fraction_bits_,
                               .sum = sum});
      // A model's padding stays zero.
      stream_.fill(sum + parameters, 0, (size_ - parameters) * sizeof(std::int64_t));
      sum += size_;
    }
  }

  /// One op for each run of members with the same server.
  void apply_updates(int round) {
    for (auto first = members_.begin(); first != members_.end();) {
      const int server = first->federation->server;
      const auto end = std::find_if(first, members_.end(), [server](const Member& member) {
        return member.federation->server != server;
      });
      const std::int64_t offset = (first - members_.begin()) * size_;
      float* models = models_.as<float>() + offset;
      float* moments = moments_.as<float>() + offset;
      stream_.run(op::ApplyUpdate{.count = (end - first) * size_,
                                  .sum = sums_.as<std::int64_t>() + offset,
                                  .base = models,
                                  .fraction_bits = fraction_bits_,
                                  .weights = models,
                                  .step = plan_.servers[server].step(round),
                                  .first_moment = moments,
                                  .second_moment = moments + members_.size() * size_});
      first = end;
    }
  }

  void evaluate() {
    stream_.run(op::PredictMlps{.shape = plan_.shape,
                                .query_count = query_count_,
                                .row_count = scored_rows_,
                                .queries = queries_.as<MlpQuery>(),
                                .features = features_.as<float>(),
                                .models = models_.as<float>(),
                                .probabilities = probabilities_.as<float>()});
    stream_.download(host_probabilities_.data(), probabilities_.as(), probabilities_.bytes());
    const auto unsummable = to_host(stream_, diverged_.as<std::int32_t>(), members_.size());
    std::span<const float> rest = host_probabilities_;
    for (std::size_t index = 0; index < members_.size(); ++index) {
      Member& member = members_[index];
      const auto [first, count] = member.federation->test;
      const auto labels = std::span(labels_).subspan(member.first_row + first, count);
      const auto trained = rest.subspan(count, plan_.threshold_rows(*member.federation).count);
      const float threshold =
          plan_.threshold
              ? *plan_.threshold
              : static_cast<float>(std::accumulate(trained.begin(), trained.end(), 0.0) /
                                   static_cast<double>(trained.size()));
      const BinaryScore score = member.diverged || unsummable[index] != 0
                                    ? BinaryScore{.n = count}
                                    : scorer_.measure(labels, rest.first(count), threshold);
      member.diverged = score.diverged();
      member.outcome->scores.push_back(score);
      rest = rest.subspan(count + trained.size());
    }
  }

  const PackedPlan& plan_;
  const Course& course_;
  Stream& stream_;
  std::int64_t size_;  ///< Of a model.
  int fraction_bits_;
  std::vector<Member> members_;
  std::vector<std::int32_t> labels_;
  std::int64_t scored_rows_ = 0;  ///< Over all members.
  int query_count_ = 0;
  std::vector<float> host_probabilities_;
  BinaryScorer scorer_;
  WorkDone done_;
  Buffer features_, examples_, queries_, probabilities_;
  Buffer models_, sums_, diverged_;
  Buffer moments_;                     ///< [2, members, size]
  Buffer clients_, shares_, trained_;  ///< Of those who train in the current round.
};

}  // namespace

RowRange PackedPlan::threshold_rows(const SmallFederation& federation) const {
  if (threshold) return {};
  const std::int32_t first = federation.clients.front().first;
  return {first, federation.clients.back().first + federation.clients.back().count - first};
}

std::int64_t PackedPlan::round_steps(int course, std::int64_t rows) const {
  const MlpSchedule& schedule = courses[course].schedule;
  return divide_up<std::int64_t>(rows, schedule.batch) * schedule.epochs;
}

double PackedPlan::planned_steps(const SmallFederation& federation) const {
  std::int64_t steps = 0;
  for (const RowRange& rows : federation.clients)
    steps += round_steps(federation.course, rows.count);
  return static_cast<double>(steps) * courses[federation.course].rounds;
}

WorkDone run_pack(const PackedPlan& plan, std::span<const int> members, Stream& stream,
                  std::span<FederationOutcome> outcomes, const std::function<void(double)>& advance,
                  const Pause& pause) {
  const int rounds = plan.courses[plan.federations[members.front()].course].rounds;
  double steps = 0;
  for (const int index : members) {
    steps += plan.planned_steps(plan.federations[index]);
    outcomes[index].scores.reserve(rounds);
  }
  const Stopwatch stopwatch;
  RunningPack pack(plan, members, stream, outcomes);
  auto round = static_cast<int>(outcomes[members.front()].scores.size());
  do {
    pack.run_round(++round);
    advance(steps / rounds);
  } while (round < rounds && !pause.wanted());
  pack.keep_weights();
  if (round < rounds) pack.keep_moments();
  WorkDone done = pack.done();
  done.seconds = stopwatch.elapsed().count();
  return done;
}

}  // namespace fedbench
