// Wang et al., "Tackling the objective inconsistency problem in heterogeneous federated
// optimization". Client i's update is a sum of a_i gradients, so FedAvg favours those with many
// steps. FedNova moves by mean(a_i) * mean(update_i / a_i), both weighted by the clients' examples.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

/// A client sends update * kScale / a_i. Without it, float32 weights would round away the update of
/// a client with thousands of steps.
constexpr double kScale = 256;
/// The payload holds a_i over this, which keeps it within the exact sum's range.
constexpr double kStepsUnit = 0x1p20;

class FedNova final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    return {.server_state = {{"update", layout.trainable().count}, {"steps", 8}},
            .payloads = {{"steps", 8}},
            .extra_to_server = 1};
  }

  /// With momentum m, the gradient of k steps ago counts 1 + m + ... + m^k times.
  void after_training(ClientContext& client) const override {
    double gradients = 0;
    double velocity = 0;
    for (std::int64_t step = 0; step < client.reports.front().steps; ++step) {
      gradients += velocity = client.momentum * velocity + 1;
    }
    const FlatRange trainable = client.layout.trainable();
    client.ops.scale_update(client.weights.part(trainable), static_cast<float>(kScale / gradients),
                            client.global.part(trainable));
    // The 1 adds up to the reporting clients' share of all examples.
    client.ops.write(client.payloads[0],
                     std::array<float, 8>{static_cast<float>(gradients / kStepsUnit), 1});
  }

  void aggregate(ServerContext& server) const override {
    const DeviceSpan steps = server.state()[1];
    server.ops().zero(steps);
    server.add_payloads(0, steps);
    const std::vector<float> sums = server.ops().read(steps);
    const auto eta = static_cast<float>(kStepsUnit * sums[0] / sums[1] / kScale);
    server.average({ServerRule::momentum, eta}, server.state().first(1));
  }
};

const Registry<Method> kFedNova(
    {"fednova", "Updates are normalised by their local steps", {}, make_strategy<FedNova>});

}  // namespace
}  // namespace fedbench
