// The batched trainer on any number of generated clients, spread over all the ranks. A client
// exists only while it trains: its examples are made, its update is added to a sum, and both are
// dropped.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "federation/clients/client_shards.hpp"
#include "federation/simulation/simulation.hpp"
#include "federation/trainers/mlp_cohort.hpp"
#include "federation/trainers/streaming_roster.hpp"

namespace fedbench {

/// Every federation is run under every protocol. One protocol's are a batch.
struct StreamingPlan {
  MlpPlan mlp;
  std::vector<float> features;  ///< [rows, inputs]
  std::vector<float> start;     ///< Every federation's first model.
  std::vector<Protocol> protocols;
  std::vector<Federation> federations;  ///< Their clients are StreamedClients.
  std::vector<std::string> labels;      ///< What a dry run calls each; several may share one.
};

/// One federation after one of its protocol's rounds.
struct StreamedRound {
  int protocol;
  int federation;
  int round;
  Health health;
  // Over all ranks; under `fedsgd`, of the round's last aggregation.
  std::int64_t clients;  ///< How many clients trained.
  std::int64_t examples;
  std::int64_t steps;
  std::span<const float>
      scores;  ///< The model's probability for each row of the features; NaN unless healthy.
  std::span<const float> weights;  ///< [shape.size()]
  Usage usage;                     ///< If the protocol is timed.
};

/// When a worker stops gathering clients and trains them. It changes no result.
struct CohortLimits {
  std::int64_t clients;
  /// Each client counts as its federation's largest, and the last may take a cohort past it.
  std::int64_t examples;
};

class StreamingTrainer final : public DistributedTrainer {
 public:
  /// Rank 0 calls `report`. By default, a cohort stays in a core's cache, or fills a GPU. The plan
  /// and the executor must outlive it.
  StreamingTrainer(const StreamingPlan& plan, std::function<void(const StreamedRound&)> report,
                   Executor& executor, std::optional<CohortLimits> limits = {});

  Batches make_batches() override;
  [[nodiscard]] double work(const Batch& batch) const override;
  void start(Batch& batch) override;
  void open_round(Batches& batches) override;
  void fit(Batches& batches) override;
  void evaluate(Batches& batches) override;
  void save(Batches& active, const Batches& waiting) override;

 private:
  /// The rows of State::counts.
  enum Count : std::uint8_t { kClients, kExamples, kSteps, kDiverged, kOverflowed, kCounts };

  /// What this rank has of a batch.
  struct State {
    std::vector<std::int64_t> bounds;  ///< The argument for ClientShards.
    /// The federations in the order of training, the longest clients first. Each has the number of
    /// this rank's clients up to its end.
    std::vector<std::pair<int, std::int64_t>> order;
    std::vector<double> examples;  ///< Each federation's examples, over all its clients.
    std::int64_t own_examples = 0;
    DeviceArrays client_state;
    // The round under way.
    std::atomic<std::int64_t> cursor = 0;  ///< How many of this rank's clients have been taken.
    std::vector<TrainedClients> trained_before;  ///< What ranks trained before a resume.
    std::vector<std::int64_t> counts;            ///< [kCounts, federations]
    bool resumed = false;                        ///< `restore_round` is yet to be called.
  };
  struct WorkerCohort;

  [[nodiscard]] ClientShards shards_of(const State& state) const {
    return {state.bounds, executor_.ranks()};
  }
  [[nodiscard]] const StreamedClients& clients_of(int model) const;
  [[nodiscard]] CohortLimits limits_of(const Batch& batch) const;
  /// Fills the roster from this rank's clients that no worker has taken, with those that are
  /// `wanted(model, client)`, and counts their examples. Returns false if none was left.
  bool take_clients(const Batch& batch, State& state, Roster& roster,
                    const std::function<bool(int, std::int64_t)>& wanted) const;
  /// The examples of each federation's clients: of all, or of those that report.
  std::vector<double> count_examples(Batch& batch, bool reporting_only);
  /// Returns false if it paused.
  bool train_own_clients(Batch& batch, Worker& worker);

  // See streaming_estimate.cpp.
  void declare_needs(const Batches& batches) const;
  [[nodiscard]] std::vector<Job> expected_jobs(const Batches& batches) const;

  // See streaming_checkpoint.cpp.
  void model_fields(Archive& archive, Batch& batch);
  void round_fields(Archive& archive, Batch& batch, std::vector<TrainedClients>& trained,
                    std::vector<std::int64_t>& counts);
  void rank_fields(Archive& archive, Batch& batch, int rank, int ranks);
  void restore_models(Batch& batch);
  /// Call it once the round is open, since the sums and held models have no place before.
  void restore_round(Batch& batch);

  const StreamingPlan& plan_;
  std::function<void(const StreamedRound&)> report_;
  Executor& executor_;
  std::optional<CohortLimits> limits_;
  WeightLayout layout_;
  int workers_;
  std::optional<Reducer> reducer_;  ///< None in a dry run.
  Buffer features_;
  std::vector<std::unique_ptr<ExampleMaker>> makers_;  ///< One for each federation.
  std::map<int, State> states_;                        ///< Each batch's state, by its index.
  double own_work_ = 0;
  std::mutex counting_;
};

}  // namespace fedbench
