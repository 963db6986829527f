// The batched trainer for small networks: many clients of one batch in each kernel, from the
// strategy's hooks to the aggregator. A client's bits do not depend on the others in its cohort.
#pragma once

#include <span>
#include <vector>

#include "federation/simulation/batch.hpp"
#include "models/training_options.hpp"

namespace fedbench {

struct MlpPlan {
  MlpShape shape;
  MlpSchedule schedule;  ///< A protocol gives the epochs, and may replace the optimiser.
  Regulariser regulariser;

  [[nodiscard]] MlpSchedule schedule_of(const Protocol& protocol) const;

  // For resource estimates.
  /// The FLOPs as the ops declare them. The optimiser counts for each step, however short its
  /// batch.
  [[nodiscard]] double training_flops(const Protocol& protocol, double examples,
                                      double steps) const;
  [[nodiscard]] double prediction_flops(double rows) const;
  /// What the CPU's kernel allocates, for a longest client of so many examples.
  [[nodiscard]] double kernel_bytes(double longest) const;
};

/// One worker's clients that wait to be trained together.
class MlpCohort {
 public:
  /// `features` is [rows, inputs] on the device. `states` has a row for each client that this rank
  /// trains, in each of the strategy's client arrays.
  MlpCohort(const MlpPlan& plan, Batch& batch, const float* features, const DeviceArrays& states,
            Stream& stream, int worker);

  /// The device memory for each client of a cohort.
  static double client_bytes(const WeightLayout& layout, const StrategyNeeds& needs);

  /// Adds a client that has `count` examples.
  void add(int model, std::int64_t client, std::int32_t count, std::int64_t state_row);
  [[nodiscard]] std::int64_t size() const { return std::ssize(senders_); }
  [[nodiscard]] std::span<const Sender> senders() const { return senders_; }
  /// Trains the clients, and gives their updates to the aggregator, which may worsen `health`.
  /// Both arrays are on the device. `clients` lists those added, each with its model as its start.
  void train(const MlpClient* clients, const std::int32_t* examples, std::span<Health> health);

 private:
  /// Runs `count` of the op's clients from `first` on.
  void run_kernel(op::TrainMlps op, std::size_t first, std::size_t count,
                  const StepCorrection& correction);
  void train_with_hooks(op::TrainMlps op);
  /// Scales faulty clients' updates, compresses all, and weighs them by their staleness.
  void prepare_updates(DeviceSpan trained);
  [[nodiscard]] Turn turn_of(std::size_t row) const {
    return batch_.turn_of(senders_[row].model, senders_[row].client);
  }

  MlpPlan plan_;
  float full_rate_ = plan_.schedule.learning_rate;
  Batch& batch_;
  const float* features_;
  const DeviceArrays& states_;
  Stream& stream_;
  int worker_;
  bool own_starts_;  ///< Each client has a row for its starting model.

  std::vector<Sender> senders_;
  std::vector<std::int32_t> state_rows_;
  std::int64_t capacity_ = 0;  ///< The rows of the arrays below.
  Buffer device_models_, device_state_rows_;
  DeviceArrays models_;  ///< Each client's result; with hooks, then its start and the global model.
  DeviceArrays server_state_, client_state_, payloads_;
};

}  // namespace fedbench
