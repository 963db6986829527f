// The server of one federation, or of many that have the same strategy:
//   compress -> clip -> exact sum -> masks -> reduce over the ranks -> noise -> the strategy's
//   server step
// Every rank has a copy. Each adds its own clients' updates, and all end with the same models.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "federation/aggregation/privacy.hpp"
#include "federation/aggregation/secure_aggregation.hpp"
#include "federation/aggregation/server_context.hpp"
#include "federation/metrics/health.hpp"
#include "mpi/exact_average.hpp"
#include "mpi/spread_models.hpp"

namespace fedbench {

/// Where sums are reduced: over all ranks, or with LoneCollectives on this one. Aggregators share
/// it, and use it from one thread.
struct Reducer {
  Reducer(Stream& queue, Collectives& ranks, int threads = 1, Reduction kind = Reduction::exact)
      : stream(queue), collectives(ranks), averager(queue, ranks, threads), reduction(kind) {}

  Stream& stream;
  Collectives& collectives;
  ExactAverager averager;
  Reduction reduction;
};

/// Whose update a row is.
struct Sender {
  int model;  ///< The federation's row in the global models.
  std::int64_t client;
  double weight;  ///< The weight in the average: usually the client's examples.
};

/// Who reports to one federation in a round.
struct Turnout {
  double weight = 0;  ///< The sum of the senders' weights. At 0, without privacy, the model stays.
  /// The reports, by client, and the rank that trains each. Only `every_model` needs these two.
  std::vector<ClientReport> reports;
  std::vector<int> ranks;
};

class Aggregator final : private ServerContext {
 public:
  /// What it refers to must outlive the aggregator.
  struct Setup {
    const WeightLayout& layout;
    const StrategyNeeds& needs;
    DeviceSpan global;                ///< [models, layout.size]
    std::vector<double> all_weights;  ///< Each model's weight over all clients, for payloads.
    std::vector<PrivateAveraging> privacy = {};  ///< One for each model, or none.
    int fraction_bits = kWeightFractionBits;
    /// Worker i adds to partial sum i % this. With one for each worker, none waits for another.
    int partial_sums = 1;
    bool updates_may_wait = true;  ///< See the graph trainer's `add`.
  };

  Aggregator(Setup setup, Reducer& reducer);

  /// The device memory for one model, if this rank has so many of its senders in a round.
  static double bytes(const WeightLayout& layout, const StrategyNeeds& needs, double senders,
                      int partial_sums = 1);

  /// Each model's turnout. Fill it before `open_round`; a report's loss may follow until
  /// `close_round`.
  [[nodiscard]] std::span<Turnout> turnouts() { return turnouts_; }
  void open_round(int round);

  // These take this rank's updates, a row for each sender, from any thread. They may change
  // `weights`, and wait for the stream.
  /// The batched trainer's. `listed` are the senders on the device, weighed by their counts. An
  /// update that cannot be summed worsens its model's `health`.
  void add(std::span<const Sender> senders, DeviceSpan weights,
           std::span<const DeviceSpan> payloads, Stream& stream, int worker,
           std::span<Health> health, const MlpClient* listed);
  /// The graph trainer's, for the one model. An update that cannot be summed shows in
  /// `close_round`. On a CPU, it may keep `weights` and give other memory for it, which may be
  /// empty.
  void add(std::span<const Sender> senders, Buffer& weights, std::span<const DeviceSpan> payloads,
           Stream& stream);
  /// The most models that it keeps so, if this rank has so many senders in a round.
  static double waiting_models(const StrategyNeeds& needs, double senders) {
    return needs.every_model ? 0 : std::min<double>(senders, kContributionsInAPass);
  }

  /// Adds this rank's share of a round's masks to a model's sums, once all updates are in. They
  /// cancel over the ranks. Returns the seconds that this took, summed over the ranks.
  double mask(int model, const MaskRing& ring);
  /// Calls `aggregate` for the models that are healthy, which every rank must agree on.
  void close_round(const std::function<void(ServerContext&)>& aggregate, std::span<Health> health);
  /// What this rank gave to collectives in the last round.
  [[nodiscard]] std::size_t reduced_bytes() const { return reduced_bytes_; }

  /// The strategy's server state, with a row for each model.
  [[nodiscard]] DeviceArrays& server_state() { return state_; }
  /// Whether this rank's sums have anything of the open round.
  [[nodiscard]] bool has_sums() const { return has_sums_; }
  /// Saves this rank's sums, or adds to them those that any rank saved in this round. Integer sums
  /// are exact, so it does not matter which rank takes over which. Any thread may call it.
  void sum_fields(Archive& archive, Stream& stream);
  /// Under `every_model`, the models of this rank's senders, by federation and then by client.
  [[nodiscard]] DeviceSpan held_models() const { return held_rows_.spans().front(); }
  [[nodiscard]] DeviceSpan held_model(int model, std::size_t report) const {
    return {held_[model][report].weights, setup_.layout.size};
  }

 private:
  /// Updates so far, in fixed point.
  struct PartialSum {
    std::mutex mutex;
    /// int64 [models, width]: the updates, unless every model is held, and then each payload.
    std::vector<Buffer> sums;
    Buffer refused;  ///< int32 [models], set by an update that cannot be summed.
    Buffer divisors;
  };

  [[nodiscard]] std::int64_t width(std::size_t sum) const;
  [[nodiscard]] Encoding encoding(std::size_t sum, int first, int models) const;
  [[nodiscard]] double share(std::size_t sum, const Sender& sender) const;
  [[nodiscard]] double clip(const Sender& sender, DeviceSpan weights, Stream& stream) const;
  void fold(PartialSum& partial, std::size_t sum, DeviceSpan rows, const MlpClient* listed,
            Stream& stream);
  /// Whether updates wait to be folded several in a pass. A GPU has bandwidth to spare, not memory.
  [[nodiscard]] bool defers() const;
  void fold_graph_updates(std::size_t sum, std::span<const Contribution> updates, Stream& stream);
  void fold_waiting(Stream& stream);
  void release_waiting();
  void note_refusal(std::span<const DeviceSpan> suspects, Stream& stream);
  void clear_sums();
  void hold(std::span<const Sender> senders, DeviceSpan weights, Stream& stream);
  /// Moves all partial sums into the first, and returns that.
  std::vector<std::int64_t> merge(std::size_t sum, Stream& stream);

  // The server's side, for the models [first_, first_ + models_). See server_step.cpp.
  [[nodiscard]] VectorOps ops() const override { return VectorOps(reducer_.stream); }
  [[nodiscard]] const WeightLayout& layout() const override { return setup_.layout; }
  [[nodiscard]] int round() const override { return round_; }
  [[nodiscard]] std::span<const ClientReport> reports() const override;
  [[nodiscard]] DeviceSpan global() const override { return setup_.global.slice(first_, models_); }
  [[nodiscard]] std::span<const DeviceSpan> state() const override { return state_slice_; }
  void average(const ServerStep& step, std::span<const DeviceSpan> moments) override;
  void add_payloads(int payload, DeviceSpan target) override;
  void average_with(std::span<const double> weights) override;
  DeviceSpan models() override;
  void trimmed_mean(int trim) override;
  std::vector<double> squared_distances() override;

  std::int64_t* take(std::size_t sum);
  void reduce(Average average, DeviceSpan target);
  [[nodiscard]] std::vector<Contribution> held_contributions(std::span<const double> weights) const;
  SpreadModels spread();
  [[nodiscard]] std::vector<NoisyRange> noise() const;
  void mend_after_noise() const;

  Setup setup_;
  Reducer& reducer_;
  DeviceArrays state_;
  std::deque<PartialSum> partials_;
  Buffer zeros_;  ///< The base of the batched trainer's payloads.
  DeviceArrays held_rows_;
  DeviceArrays gathered_;
  std::vector<std::vector<HeldModel>> held_;  ///< [models, reports]
  std::vector<Turnout> turnouts_;
  int round_ = 0;
  std::atomic<bool> has_sums_ = false;
  bool cleared_ = false;  ///< The last round's end has readied the sums for the next.
  std::size_t reduced_bytes_ = 0;

  // The graph trainer's updates, under the first partial sum's mutex. See graph_updates.cpp.
  std::vector<Contribution> waiting_;
  std::vector<Buffer> waiting_memory_;
  std::vector<Buffer> spare_memory_;
  bool has_updates_ = true;  ///< If not, the sum of the updates is uninitialised, and stands for 0.
  Health refused_ = Health::ok;

  int first_ = 0;
  int models_ = 0;
  std::vector<DeviceSpan> state_slice_;
  std::vector<bool> taken_;  ///< Whether averaging has used up each sum.
  Health step_health_ = Health::ok;
};

}  // namespace fedbench
