// FedAvg and DP-FedAvg of a small network over any number of clients. A client exists only while it
// trains: its examples are generated, its update joins an exact sum, and both are dropped.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "federation/aggregation/privacy.hpp"
#include "federation/chunk_trainer.hpp"
#include "federation/client_dealer.hpp"
#include "kernels/device.hpp"
#include "mpi/collectives.hpp"
#include "runtime/checkpointer.hpp"
#include "runtime/phase_log.hpp"

namespace fedbench {

/// One federation's clients. Any thread may ask for any client, and always gets the same answer.
class ClientSource {
 public:
  virtual ~ClientSource() = default;
  [[nodiscard]] virtual std::int64_t clients() const = 0;
  [[nodiscard]] virtual std::int32_t count_examples(std::int64_t client) const = 0;
  /// So many as count_examples says, each 2 * (a row of the features) + its label.
  virtual void append_examples(std::int64_t client, std::vector<std::int32_t>& examples) const = 0;
};

struct StreamedFederation {
  const ClientSource* source;
  RandomKey training_key;
  RandomKey privacy_key;
};

struct StreamingPlan {
  MlpShape shape;
  MlpSchedule schedule;
  std::span<const float> features;  ///< [rows, inputs]
  std::span<const float> start;     ///< Every federation's first model.
  std::vector<StreamedFederation> federations;
  PrivacyOptions privacy;
};

/// One federation's last round, over all ranks.
struct StreamedRound {
  std::int64_t clients = 0;  ///< Those that trained.
  std::int64_t examples = 0;
  std::int64_t steps = 0;
  bool diverged = false;  ///< In this round or before. It then trains no more.
};

/// Independent federations that go through their rounds together. Every rank makes the same calls.
class StreamingFedAvg {
 public:
  struct Place {
    const World& world;
    Collectives& collectives;
    Device& device;
    PhaseLog& phases;
    Checkpointer& checkpoints;
    ChunkLimits limits;
  };

  /// Counts every client's examples, since a share needs the total, and takes up a resumed
  /// checkpoint. The plan's spans and sources must outlive it.
  StreamingFedAvg(StreamingPlan plan, const Place& place);

  /// The examples that this rank expects to train on in a round.
  [[nodiscard]] double examples_per_round() const;
  /// `advance` is told, from any thread, of the examples that have been trained on. It takes
  /// checkpoints on the way.
  void run_round(const std::function<void(double)>& advance);
  [[nodiscard]] int rounds_done() const { return rounds_done_; }
  /// Adds the models, and the round so far, to a checkpoint. Every rank calls it.
  void save_state() const;

  [[nodiscard]] const StreamedRound& last_round(int federation) const {
    return last_round_[federation];
  }
  /// Its probability for each row of the features; NaN once it has diverged.
  [[nodiscard]] std::vector<float> predict(int federation) const;
  [[nodiscard]] std::vector<float> model(int federation) const;

 private:
  [[nodiscard]] std::unique_ptr<ClientDealer> new_dealer() const;
  void restore_state();
  void take_census();
  /// The federations that still train, those with the longest clients first.
  [[nodiscard]] std::vector<int> training_order() const;
  /// Runs `work` once for each worker's number, side by side.
  void on_each_worker(const std::function<void(int)>& work) const;
  /// Returns what it did for each federation.
  std::vector<StreamedRound> train_dealt_clients(ChunkTrainer& trainer,
                                                 const std::function<void(double)>& advance) const;
  /// Adds to the tally, and returns whether this rank's clients have all trained.
  bool train_clients(const std::function<void(double)>& advance);
  /// One of the counts that follow the updates, for each federation.
  std::span<std::int64_t> counts(int kind);
  void apply_sums(std::int64_t* sums);
  [[nodiscard]] float* weights_of(int federation) const;

  StreamingPlan plan_;
  Place place_;
  std::vector<PrivateAveraging> privacy_;  ///< For each federation, or empty.
  std::vector<std::int64_t> total_examples_;
  std::vector<StreamedRound> last_round_;
  std::int64_t own_examples_ = 0;
  std::int64_t own_longest_client_ = 0;
  int fraction_bits_;
  std::unique_ptr<Stream> stream_;
  Buffer features_;
  Buffer models_;                       ///< [federations, shape.size()]
  std::vector<ChunkTrainer> trainers_;  ///< One for each worker.

  // The round under way.
  int rounds_done_ = 0;
  std::unique_ptr<ClientDealer> dealer_;
  std::vector<DealtClients> dealt_before_;  ///< By the ranks of earlier runs, if it was resumed.
  /// This rank's part of the all-reduce: the sums of the updates, and then the counts.
  std::vector<std::int64_t> tally_;
};

}  // namespace fedbench
