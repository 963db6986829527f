// Li et al., "Ditto: fair and robust federated learning through personalization". Beside FedAvg, a
// client trains a model v of its own, whose loss gains lambda / 2 * |v - w_global|^2.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class Ditto final : public Strategy {
 public:
  explicit Ditto(const Hyperparameters& given) : lambda_(static_cast<float>(given.at("lambda"))) {}

  StrategyNeeds declare(const WeightLayout& layout) override {
    return {.client_state = {{"model", layout.whole().count}},
            .personal_models = true,
            .trains_own_model = true};
  }

  void personalise(ClientContext& client) const override {
    client.ops.copy(client.weights, client.state[0]);
  }

  /// The weights are v or, for a new client, the global model, from which its v starts.
  void before_training(ClientContext& client) const override {
    client.ops.copy(client.state[0], client.weights);
    client.ops.copy(client.weights, client.global);
    if (lambda_ > 0) client.own_correction = {.proximal = lambda_, .reference = client.global.data};
  }

 private:
  float lambda_;
};

const Registry<Method> kDitto({"ditto",
                               "Each client also trains its own model, near the global one",
                               {Setting("lambda", "0.1",
                                        "How strongly the global model holds a client's own.")
                                    .range(0, 1e9)},
                               make_strategy<Ditto>});

}  // namespace
}  // namespace fedbench
