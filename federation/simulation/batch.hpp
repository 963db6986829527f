// Independent federations that follow one protocol and go through their rounds in step, so that
// small networks share their kernels. No bit of a federation's result depends on its batch.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "federation/aggregation/aggregator.hpp"
#include "federation/simulation/protocol.hpp"

namespace fedbench {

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
  /// What the schedule multiplies the rate by: in the open round, or for a client that started from
  /// an older version.
  [[nodiscard]] double rate_factor() const { return rate_factor(round - 1); }
  [[nodiscard]] double rate_factor(int version) const;
  /// The protocol's round that the open one completes, which may be none: 0.
  [[nodiscard]] int completed_round() const;
  /// A client's part in the open round, in which it must have one.
  [[nodiscard]] Turn turn_of(int model, std::int64_t client) const;
  /// The global models after so many aggregations: the present ones, or a version that is kept.
  [[nodiscard]] DeviceSpan version(int number) const;
  /// Makes room for a version that is to be restored.
  DeviceSpan hold_version(int number, Device& device);
  /// The key of a client's quantisation.
  [[nodiscard]] RandomKey uplink_key(int model, const Turn& turn) const;
  // An asynchronous client's trained model goes through these two: at once, and when it arrives.
  /// Takes away the version that it started from, which may be gone by then.
  void detach(DeviceSpan weights, int model, const Turn& turn, Stream& stream) const;
  /// Weighs it by its staleness, and makes it an update to the present model.
  void attach(DeviceSpan weights, int model, const Turn& turn, Stream& stream) const;

  /// The global models, their kept versions, and the server's state.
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
  std::vector<Timeline> timelines;       ///< One for each federation, if the protocol is timed.
  std::optional<Aggregator> aggregator;  ///< None for a baseline.
  std::vector<Health> health;            ///< A federation that is not healthy trains no more.
  int round = 0;                         ///< The open round, from 1.
  bool closed = false;                   ///< This round's aggregation is done.
  bool last = false;                     ///< The batch ends with this round.
  double aggregation_seconds = 0;        ///< The time aggregating, until a trainer resets it.

 private:
  [[nodiscard]] std::optional<PrivateAveraging> privacy_of(const Federation& federation) const;

  [[nodiscard]] Timeline::Rules timeline_rules() const;
  void keep_versions();

  Stream* stream_ = nullptr;  ///< The server's.
  std::map<int, Buffer> versions_;
  Buffer global_;  ///< The global models; for a baseline, the starting model.
};

}  // namespace fedbench
