// A graph compiled for one stream: it trains and predicts without allocating.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/device.hpp"
#include "models/device_images.hpp"
#include "models/graph.hpp"
#include "models/pause.hpp"
#include "models/training_options.hpp"

namespace fedbench {

/// How far an epoch has come.
struct EpochPlace {
  int images = 0;
  double loss_sum = 0;
};

/// One client's part in Network::train. Without images, the client is idle.
struct ClientEpoch {
  const DeviceImages* images = nullptr;
  std::span<const std::int32_t> order;
  RandomKey key;
  EpochPlace* place = nullptr;
};

/// An optimiser's state, with its moments in device memory.
struct SavedOptimiser {
  Buffer moments;
  OptimiserClock clock;
};

struct OptimiserState {
  std::vector<float> moments;
  OptimiserClock clock;
};

/// One network serves any number of jobs in turn: no result depends on what it did before the last
/// set_weights. It must not outlive its stream.
///
/// With several `clients` it is a cohort: each has its own weights and optimiser, and all take each
/// step in one launch. It then needs float32 activations and no grouped convolution. Calls without
/// a `client` are about client 0.
class Network {
 public:
  Network(Stream& stream, Graph graph, TrainingOptions options = {}, int clients = 1);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  /// Takes Graph::size values, and starts the optimiser afresh, with no correction.
  void set_weights(std::span<const float> weights, int client = 0);
  /// As set_weights, for the first `count` clients, from [count, Graph::size] in device memory.
  void set_device_weights(const float* weights, int count = 1);
  /// Queues the copy the other way.
  void copy_weights_to(float* weights, int count = 1) const;
  /// Applies `correction` in every training step until the weights are next set.
  void correct_steps(const StepCorrection& correction, int client = 0);
  /// Trains at the options' rate times `factor` from now on. A new rate compiles the steps again.
  void scale_rate(double factor);
  /// Copies the optimiser's state into device memory, which it allocates if `saved` is empty.
  void save_optimiser(SavedOptimiser& saved, int client = 0);
  /// Restores an optimiser state that a network of the same graph and options saved.
  void restore_optimiser(const SavedOptimiser& saved, int client = 0);
  /// These two save and restore the optimiser's state through host memory.
  OptimiserState optimiser(int client = 0);
  void set_optimiser(std::span<const float> moments, OptimiserClock clock, int client = 0);
  [[nodiscard]] std::vector<float> weights(int client = 0) const;
  /// The last step's gradients, laid out as the first Graph::trainable_end weights. It needs
  /// TrainingOptions::keep_gradients.
  [[nodiscard]] std::vector<float> gradients() const;

  /// Keeps a copy of the weights on the device, and brings it back: for early stopping.
  void keep_weights();
  void restore_kept_weights();
  [[nodiscard]] std::vector<float> kept_weights() const;

  /// Trains one step for each batch of `order`, the last perhaps short, with no wait between them.
  /// Returns the mean loss per image, which is not finite if the model has diverged. `key` seeds
  /// dropout and augmentation.
  double train(const DeviceImages& images, std::span<const std::int32_t> order, RandomKey key);
  /// Trains each client from its place on, and advances that. Returns false if it paused.
  bool train(std::span<const ClientEpoch> epochs, const Pause& pause);
  /// Under TrainingOptions::sample_clip: steps along the sum of the clipped gradients since the
  /// last such step, with Gaussian noise of that deviation on each trained weight, over
  /// `expected_batch`.
  void take_private_step(double expected_batch, double deviation, RandomKey noise);
  /// PreciseBN: sets the trained batch norms' running statistics to their mean over the first full
  /// batches of `order`, not augmented. The old statistics have no part in the new ones. It goes on
  /// from a call that had the first `done` images.
  void precise_bn(const DeviceImages& images, std::span<const std::int32_t> order, int done = 0);
  /// Probabilities [order.size(), classes].
  std::vector<float> predict(const DeviceImages& images, std::span<const std::int32_t> order);
  /// Appends the rows that `probabilities` still lacks. Returns false if it paused.
  bool predict(const DeviceImages& images, std::span<const std::int32_t> order,
               std::vector<float>& probabilities, const Pause& pause);

  [[nodiscard]] const Graph& graph() const;
  [[nodiscard]] const TrainingOptions& options() const;
  /// The ops of one full training step, for profiles. They point into this network, and at the
  /// images and order of the last call to train.
  [[nodiscard]] std::vector<Step> training_steps();

  /// The most device memory that a network needs to train and predict, less the back end's
  /// workspace.
  static std::size_t device_bytes(const Graph& graph, const TrainingOptions& options,
                                  const StreamOptions& stream);
  /// The device memory that each client of a cohort needs.
  static std::size_t client_bytes(const Graph& graph, const TrainingOptions& options);
  /// Whether a network on such a stream recomputes activations in its backward pass.
  static bool recomputes(const Graph& graph, const TrainingOptions& options,
                         const StreamOptions& stream);
  /// Whether steps have StepKind::fused: on a GPU, unless an op that would be fused has a variant.
  static bool fuses(const Stream& stream);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fedbench
