// Independent federations that follow one protocol and go through their rounds in step, so that
// small networks share their kernels. No bit of a federation's result depends on its batch.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "federation/aggregation/aggregator.hpp"
#include "federation/clients/faults.hpp"
#include "federation/clients/sampler.hpp"
#include "federation/simulation/local_work.hpp"
#include "federation/strategies/strategy.hpp"

namespace fedbench {

/// How a federation is trained. A baseline ignores the participation and the privacy.
struct Protocol {
  std::string method = "fedavg";
  Hyperparameters hyperparameters;  ///< Any left out take the method's defaults.
  int rounds = 1;
  int epochs = 1;
  Participation participation;
  Faults faults;
  PrivacyOptions privacy;
  /// If above 0, clients take plain SGD at this rate, not the study's optimiser, and no weight
  /// decay.
  float sgd_rate = 0;
  int steps = 0;  ///< See LocalWork.
  RateSchedule schedule;

  /// `fedsgd` aggregates rounds * epochs times, after one epoch each; `initial` has one empty
  /// round.
  [[nodiscard]] int aggregations() const;
  [[nodiscard]] StrategyNeeds needs(const WeightLayout& layout) const;
  /// Throws InputError, with the reason, if the method cannot run on this model and so many
  /// enrolled clients. A record that an earlier release made is repeated despite a strategy's
  /// obstacle.
  void check(const WeightLayout& layout, std::int64_t clients, bool is_new = true) const;
};

struct Federation {
  std::shared_ptr<const ClientSource> clients;
  RandomKey order_key;     ///< Seeds the order of examples, dropout layers and augmentation.
  RandomKey sampling_key;  ///< Seeds who is invited, and who drops out.
  RandomKey privacy_key;   ///< Federations whose noise is to be independent need different ones.
};

/// A batch and its server. It allocates no device memory until `start`, and so serves a dry run.
struct Batch {
  /// The protocol and the layout must outlive it.
  Batch(int place, const Protocol& rules, std::vector<Federation> members,
        const WeightLayout& tensors);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  /// `weights` is [models, layout.size], and `examples` has each federation's over all its clients.
  /// Under privacy the sums' units suit as few as `fewest_clients`.
  void start(std::span<const float> weights, std::vector<double> examples, Reducer& reducer,
             std::int64_t fewest_clients, int partial_sums = 1);
  /// Makes it the open round, and draws its clients.
  void begin_round(int number);
  /// Aggregates, unless that has been done.
  void close_round();

  [[nodiscard]] int models() const { return static_cast<int>(federations.size()); }
  [[nodiscard]] DeviceSpan global() const { return {global_.as<float>(), layout.size, models()}; }
  /// The share of the clients that is expected to report in a round.
  [[nodiscard]] double reporting_share() const;
  [[nodiscard]] LocalWork work(int batch_size) const {
    return {epochs, protocol.steps, batch_size};
  }
  /// What the schedule multiplies the clients' rate by in the open round.
  [[nodiscard]] double rate_factor() const;
  /// The protocol's round that the open one completes, which under `fedsgd` may be none: 0.
  [[nodiscard]] int completed_round() const;
  /// The global models and the server's state.
  void server_fields(Archive& archive, Stream& stream);

  const int index;  ///< The batch's index in the study's plan.
  const Protocol& protocol;
  const Method& method;
  const WeightLayout& layout;
  const std::vector<Federation> federations;
  const std::unique_ptr<Strategy> strategy;
  const StrategyNeeds needs;
  const int rounds;  ///< The number of aggregations.
  const int epochs;  ///< Local epochs between two aggregations.

  std::vector<Sampler> samplers;
  std::optional<Aggregator> aggregator;  ///< None for a baseline.
  std::vector<Health> health;            ///< A federation that is not healthy trains no more.
  int round = 0;                         ///< The open round, from 1.
  bool closed = false;                   ///< This round's aggregation is done.
  bool last = false;                     ///< The batch ends with this round.
  double aggregation_seconds = 0;        ///< The time aggregating, until a trainer resets it.

 private:
  [[nodiscard]] std::optional<PrivateAveraging> privacy_of(const Federation& federation) const;

  Buffer global_;  ///< The global models; for a baseline, the starting model.
};

}  // namespace fedbench
