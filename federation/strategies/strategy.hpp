// All that a strategy is written against. See docs/adding-a-strategy.md.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "federation/method_run.hpp"
#include "kernels/server_ops.hpp"
#include "models/graph.hpp"

namespace fedbench {

class Stream;

/// Both are multiples of 8.
struct FlatRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Floats that may lie on a GPU: reach them through VectorOps alone.
struct DeviceSpan {
  float* data = nullptr;
  std::int64_t count = 0;

  /// Throws std::out_of_range for a range that does not fit, or is not in multiples of 8.
  [[nodiscard]] DeviceSpan part(FlatRange range) const;
};

/// Where a model's tensors lie in its flat weights.
class WeightLayout {
 public:
  using Choice = std::function<bool(const Parameter&)>;

  /// The graph must outlive it.
  explicit WeightLayout(const Graph& graph) : graph_(graph) {}

  [[nodiscard]] FlatRange whole() const { return {0, graph_.size}; }
  /// All but the running statistics, which follow.
  [[nodiscard]] FlatRange trainable() const { return {0, graph_.trainable_end}; }
  /// The chosen tensors with their padding, in order and with neighbours joined.
  [[nodiscard]] std::vector<FlatRange> ranges(const Choice& chosen) const;
  /// How many values they have, without padding.
  [[nodiscard]] std::int64_t values(const Choice& chosen) const;

 private:
  const Graph& graph_;
};

/// Arithmetic on any device. The spans of a call have one length, and a result may be an operand.
class VectorOps {
 public:
  explicit VectorOps(Stream& stream) : stream_(stream) {}

  void zero(DeviceSpan result) const;
  void copy(DeviceSpan result, DeviceSpan x) const;
  /// result += scale * x
  void add_scaled(DeviceSpan result, float scale, DeviceSpan x) const;
  /// result = scale * (x - y)
  void scaled_difference(DeviceSpan result, float scale, DeviceSpan x, DeviceSpan y) const;
  /// To the host and back, for anything else. These wait for the device.
  [[nodiscard]] std::vector<float> read(DeviceSpan x) const;
  void write(DeviceSpan result, std::span<const float> values) const;

 private:
  Stream& stream_;
};

struct NamedArray {
  std::string name;
  std::int64_t count = 0;  ///< Of floats; a multiple of 8.
};

/// A strategy keeps nothing between calls but the state that it declares here, which starts at
/// zero.
struct StrategyNeeds {
  std::vector<NamedArray> server_state;
  std::vector<NamedArray> client_state;
  /// What a client sends beside its model.
  std::vector<NamedArray> payloads;
  /// Clients are scored with, and leave behind, the model that `personalise` gives them.
  bool personal_models = false;
  /// The server looks at each client's model, so a round holds them all instead of their sum.
  bool every_model = false;
  int fewest_clients = 1;  ///< That a round must invite.
  /// The values that each message has beyond one model, or lacks of it.
  std::int64_t extra_to_server = 0;
  std::int64_t extra_to_client = 0;
};

/// One client in one round. The arrays are in the order of their declaration.
struct ClientContext {
  VectorOps ops;
  const WeightLayout& layout;
  int round;
  DeviceSpan global;                         ///< Read only.
  std::span<const DeviceSpan> server_state;  ///< Read only.
  DeviceSpan weights;                        ///< The client's; at first, a copy of `global`.
  std::span<const DeviceSpan> state;
  std::span<const DeviceSpan> payloads;  ///< Not initialised; sent as `after_training` leaves them.
  StepCorrection correction = {};        ///< For `before_training` to set.
  ClientTraining training = {};          ///< Its loss is known after the training.
  std::int64_t steps = 0;                ///< Of the client's optimiser, in this round.
  float learning_rate = 0;
};

/// The server in one round. Every rank runs it, and must make the same calls.
class ServerContext {
 public:
  virtual ~ServerContext() = default;

  [[nodiscard]] virtual VectorOps ops() const = 0;
  [[nodiscard]] virtual const WeightLayout& layout() const = 0;
  [[nodiscard]] virtual int round() const = 0;
  /// The clients that reported, by number. DP-FedAvg hides them: the list is then empty.
  [[nodiscard]] virtual std::span<const ClientTraining> reports() const = 0;
  [[nodiscard]] virtual DeviceSpan global() const = 0;
  [[nodiscard]] virtual std::span<const DeviceSpan> state() const = 0;

  // Each of these two may be called once in a round, the second once for each payload.
  /// Moves the trainable weights by `step` along the clients' mean update, weighted by their
  /// images, and gives the running statistics their mean. `moments` has as many spans as the step's
  /// rule.
  virtual void average(const ServerStep& step, std::span<const DeviceSpan> moments) = 0;
  /// target += the sum of that payload over the reports, each times its client's share of all
  /// clients' images.
  virtual void add_payloads(int payload, DeviceSpan target) = 0;

  // These need StrategyNeeds::every_model.
  /// The global model becomes the mean of the models with these weights, one for each report.
  virtual void average_with(std::span<const double> weights) = 0;
  /// Each value becomes its mean without the `trim` lowest and the `trim` highest.
  virtual void trimmed_mean(int trim) = 0;
  /// Between the models, [reports, reports]. One that is not finite is +infinity.
  virtual std::vector<double> squared_distances() = 0;
};

/// By default, FedAvg. Several workers call the client's side at once.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Called once, before the others. To check a run's settings, the layout may be empty.
  virtual StrategyNeeds declare(const WeightLayout& /*layout*/) { return {}; }
  /// Turns the global model into the client's own, before it trains or is scored. It is called only
  /// for a client that has trained before, and has no payloads.
  virtual void personalise(ClientContext& /*client*/) const {}
  virtual void before_training(ClientContext& /*client*/) const {}
  virtual void after_training(ClientContext& /*client*/) const {}
  /// Not called in a round that nobody reported to, unless privacy is on.
  virtual void aggregate(ServerContext& server) const { server.average({}, {}); }
};

/// A hyperparameter from `least` to `most`, or else an InputError.
double hyperparameter(const Hyperparameters& given, const std::string& name, double least,
                      double most);
/// The same for a whole number.
int whole_hyperparameter(const Hyperparameters& given, const std::string& name, int least,
                         int most);

}  // namespace fedbench
