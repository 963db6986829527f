// A graph compiled for one stream: it trains and predicts without allocating.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/device.hpp"
#include "models/graph.hpp"
#include "models/pause.hpp"
#include "models/training_options.hpp"

namespace fedbench {

/// Square images, or a table's rows as images of one pixel, in device memory, which any stream of
/// that device may read.
struct DeviceImages {
  Buffer pixels;  ///< uint8 [count, size, size, channels], or a table's float [count, features]
  Buffer labels;  ///< int32 [count]
  int count = 0;
  int size = 0;
  int channels = 1;  ///< 1 or 3
  int classes = 0;   ///< One more than the highest label.
  /// The images of each class in an epoch, for TrainingOptions::balance_classes. If it is empty,
  /// they are counted in the order that is trained on.
  std::vector<int> class_counts = {};
};

/// There is one label for each image; for prediction alone they may all be 0.
DeviceImages upload_images(Stream& stream, std::span<const std::uint8_t> pixels,
                           std::span<const std::int32_t> labels, int size, int channels);

/// A table's scaled rows [labels.size(), features].
DeviceImages upload_rows(Stream& stream, std::span<const float> rows,
                         std::span<const std::int32_t> labels);

/// How far an epoch has come.
struct EpochPlace {
  int images = 0;
  double loss_sum = 0;
};

struct OptimiserState {
  std::vector<float> moments;
  OptimiserClock clock;
};

/// One network serves any number of jobs in turn: no result depends on what it did before the last
/// set_weights. It must not outlive its stream.
class Network {
 public:
  Network(Stream& stream, Graph graph, TrainingOptions options = {});
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  /// Takes Graph::size values, and starts the optimiser afresh, with no correction.
  void set_weights(std::span<const float> weights);
  /// As set_weights, from device memory.
  void set_device_weights(const float* weights);
  /// Applies `correction` in every training step until the weights are next set.
  void correct_steps(const StepCorrection& correction);
  /// Trains at the options' rate times `factor` from now on. A new rate compiles the steps again.
  void scale_rate(double factor);
  /// Copies the optimiser's state into device memory, which it allocates if `saved` is empty.
  void save_optimiser(Buffer& saved);
  /// Restores an optimiser state that a network of the same graph and options saved.
  void restore_optimiser(const Buffer& saved);
  /// These two save and restore the optimiser's state through host memory.
  OptimiserState optimiser();
  void set_optimiser(std::span<const float> moments, OptimiserClock clock);
  [[nodiscard]] std::vector<float> weights() const;
  /// The flat weights in device memory, for ops on this network's stream.
  [[nodiscard]] const float* device_weights() const;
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
  /// Trains from `place` on, and advances it. Returns nothing if it paused.
  std::optional<double> train(const DeviceImages& images, std::span<const std::int32_t> order,
                              RandomKey key, EpochPlace& place, const Pause& pause);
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
  /// Whether a network on such a stream recomputes activations in its backward pass.
  static bool recomputes(const Graph& graph, const TrainingOptions& options,
                         const StreamOptions& stream);
  /// Whether to use op::ConvolutionBiasRelu: on a GPU, unless convolution or combine has a variant.
  static bool fuses_bias(const Stream& stream);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fedbench
