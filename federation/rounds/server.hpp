// The server of one federation, of which every rank has a copy. It takes in what this rank's
// clients send, and then lets the strategy turn all ranks' into the next global model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "federation/aggregation/device_arrays.hpp"
#include "federation/strategies/strategy.hpp"
#include "mpi/exact_average.hpp"
#include "mpi/spread_models.hpp"

namespace fedbench {

/// What all servers on a rank share. They use it from one thread.
struct ServerTools {
  ServerTools(Stream& queue, Collectives& ranks, int threads, Reduction kind)
      : stream(queue),
        collectives(ranks),
        averager(queue, ranks, threads),
        norm(queue),
        reduction(kind) {}

  Stream& stream;
  Collectives& collectives;
  ExactAverager averager;
  L2Norm norm;
  Reduction reduction;
};

/// What it refers to must outlive the server.
struct ServerSetup {
  const Graph& graph;
  const Strategy& strategy;
  const StrategyNeeds& needs;
  DeviceSpan global;
  std::int64_t all_images;  ///< Of all clients, whether they report or not.
  std::optional<PrivateAveraging> privacy = {};
  int first_trained_stage = 0;  ///< Those before it get no noise.
};

struct Sender {
  std::int64_t images;
  int rank;
};

class Server final : private ServerContext {
 public:
  Server(const ServerSetup& setup, ServerTools& tools);

  /// The device memory of a server whose rank has so many senders in a round.
  static std::size_t bytes(const Graph& graph, const StrategyNeeds& needs, int senders);

  void open_round(int round, std::vector<Sender> senders);
  /// For each of this rank's senders, from any thread, with its own stream and norm. It may change
  /// `weights`, and waits for the stream. Returns false for an update that cannot be summed.
  [[nodiscard]] bool receive(std::size_t sender, DeviceSpan weights,
                             std::span<const DeviceSpan> payloads, Stream& stream,
                             const L2Norm& norm);
  /// With a report for each sender. Returns false, on every rank, if the model has diverged.
  [[nodiscard]] bool close_round(std::span<const ClientTraining> reports);

  [[nodiscard]] std::span<const DeviceSpan> state() const override { return state_.spans(); }
  /// What this rank gave to collectives in the last round.
  [[nodiscard]] std::size_t reduced_bytes() const { return reduced_bytes_; }

  // For checkpoints. These wait for the stream.
  /// The global model and the strategy's state.
  [[nodiscard]] Snapshot save_state(Stream& stream) const;
  void restore_state(const Snapshot& state, Stream& stream);
  /// Whether this rank's sums have anything of the open round.
  [[nodiscard]] bool has_sums() const { return has_sums_; }
  [[nodiscard]] Snapshot save_sums(Stream& stream) const;
  /// Adds those that any rank saved in this round. Any thread may call it.
  void add_sums(const Snapshot& sums, Stream& stream);
  /// Under StrategyNeeds::every_model, where a sender's model lies; empty if on another rank.
  [[nodiscard]] DeviceSpan held_model(std::size_t sender) const;

 private:
  /// This rank's updates so far, in fixed point. Averaging uses them up.
  struct Sum {
    Encoding encoding;
    Buffer values;
    bool used = false;
  };

  [[nodiscard]] VectorOps ops() const override { return VectorOps(tools_.stream); }
  [[nodiscard]] const WeightLayout& layout() const override { return layout_; }
  [[nodiscard]] int round() const override { return round_; }
  [[nodiscard]] std::span<const ClientTraining> reports() const override { return reports_; }
  [[nodiscard]] DeviceSpan global() const override { return setup_.global; }
  void average(const ServerStep& step, std::span<const DeviceSpan> moments) override;
  void add_payloads(int payload, DeviceSpan target) override;
  void average_with(std::span<const double> weights) override;
  void trimmed_mean(int trim) override;
  std::vector<double> squared_distances() override;

  [[nodiscard]] double clipped_share(std::size_t sender, DeviceSpan weights, Stream& stream,
                                     const L2Norm& norm) const;
  [[nodiscard]] std::vector<Contribution> held_contributions(std::span<const double> weights) const;
  [[nodiscard]] std::vector<NoisyRange> noise() const;
  void mend_after_noise() const;
  static std::int64_t* take(Sum& sum);
  SpreadModels spread();
  void reduce(Average average, DeviceSpan target);

  ServerSetup setup_;
  ServerTools& tools_;
  WeightLayout layout_;
  DeviceArrays state_;
  Sum updates_;  ///< Without memory if every model is held instead.
  std::vector<Sum> payloads_;
  DeviceArrays models_;  ///< Of this rank's senders, for StrategyNeeds::every_model.
  Buffer refused_;       ///< An int32, set by an update that cannot be summed.
  std::mutex summing_;
  bool has_sums_ = false;

  int round_ = 0;
  std::vector<Sender> senders_;
  std::int64_t round_images_ = 0;
  std::vector<HeldModel> held_;
  std::span<const ClientTraining> reports_;
  bool healthy_ = true;
  std::size_t reduced_bytes_ = 0;
};

}  // namespace fedbench
