// Karimireddy et al., "SCAFFOLD: stochastic controlled averaging for federated learning", with its
// option II. The server's control c estimates the direction in which all clients descend, and a
// client's c_i its own; each local step is moved by their difference.
#include "federation/strategies/strategies.hpp"

namespace fedbench {
namespace {

class Scaffold final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    const std::int64_t count = layout.trainable().count;
    const std::int64_t sent = layout.values(
        [](const Parameter& tensor) { return tensor.role() != Role::running_statistic; });
    return {.server_state = {{"control", count}},
            .client_state = {{"control", count}},
            .payloads = {{"control_change", count}},
            .extra_to_server = sent,
            .extra_to_client = sent};
  }

  /// The drift is -rate * (c - c_i). Until the training ends, the payload's memory holds it.
  void before_training(ClientContext& client) const override {
    const DeviceSpan control_variate = client.payloads[0];
    client.ops.scaled_difference(control_variate, -client.learning_rate, client.server_state[0],
                                 client.state[0]);
    client.correction.control_variate = control_variate.data;
  }

  /// c_i changes by (global - weights) / (steps * rate) - c.
  void after_training(ClientContext& client) const override {
    const FlatRange trainable = client.layout.trainable();
    const DeviceSpan change = client.payloads[0];
    const float length = static_cast<float>(client.steps) * client.learning_rate;
    client.ops.scaled_difference(change, 1 / length, client.global.part(trainable),
                                 client.weights.part(trainable));
    client.ops.add_scaled(change, -1, client.server_state[0]);
    client.ops.add_scaled(client.state[0], 1, change);
  }

  void aggregate(ServerContext& server) const override {
    server.average({}, {});
    server.add_payloads(0, server.state()[0]);
  }
};

}  // namespace

std::unique_ptr<Strategy> make_scaffold(const Hyperparameters& /*given*/) {
  return std::make_unique<Scaffold>();
}

}  // namespace fedbench
