// Karimireddy et al., "SCAFFOLD: stochastic controlled averaging for federated learning", with its
// option II. The server's control variate c estimates the direction in which all clients descend,
// and a client's c_i its own; each local step is moved by their difference.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class Scaffold final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    const std::int64_t count = layout.trainable().count;
    const std::int64_t sent = layout.trainable_values();
    return {.server_state = {{"control", count}},
            .client_state = {{"control", count}},
            .payloads = {{"control_change", count}},
            .extra_to_server = sent,
            .extra_to_client = sent,
            .elementwise = true};
  }

  /// Each step moves by -rate * (c - c_i). Until the training ends, the payload's memory holds
  /// that.
  void before_training(ClientContext& client) const override {
    const DeviceSpan move = client.payloads[0];
    client.ops.scaled_difference(move, -client.learning_rate, client.server_state[0],
                                 client.state[0]);
    client.correction.control_variate = move.data;
  }

  /// c_i changes by (global - weights) / (steps * rate) - c.
  void after_training(ClientContext& client) const override {
    const FlatRange trainable = client.layout.trainable();
    const DeviceSpan change = client.payloads[0];
    std::vector<float> scales;
    scales.reserve(client.reports.size());
    for (const ClientReport& report : client.reports) {
      scales.push_back(1 / (static_cast<float>(report.steps) * client.learning_rate));
    }
    client.ops.scaled_difference(change, 1, client.global.part(trainable),
                                 client.weights.part(trainable));
    client.ops.scale_rows(change, scales);
    client.ops.add_scaled(change, -1, client.server_state[0]);
    client.ops.add_scaled(client.state[0], 1, change);
  }

  void aggregate(ServerContext& server) const override {
    server.average({}, {});
    server.add_payloads(0, server.state()[0]);
  }
};

const Registry<Method> kScaffold({.name = "scaffold",
                                  .summary = "Control variates correct each client's drift",
                                  .make = make_strategy<Scaffold>,
                                  .sgd_rate = 0.01});

}  // namespace
}  // namespace fedbench
