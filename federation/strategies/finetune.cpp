// FedAvg with local fine-tuning. A client's own model is the last global model that it was sent,
// after the round's local epochs: the very model that it has trained, so it costs no more.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class FineTune final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    return {.client_state = {{"model", layout.whole().count}}, .personal_models = true};
  }
  void personalise(ClientContext& client) const override {
    client.ops.copy(client.weights, client.state[0]);
  }
  void before_training(ClientContext& client) const override {
    client.ops.copy(client.weights, client.global);
  }
  void after_training(ClientContext& client) const override {
    client.ops.copy(client.state[0], client.weights);
  }
};

const Registry<Method> kFineTune(
    {"finetune", "FedAvg, whose model each client fine-tunes", {}, make_strategy<FineTune>});

}  // namespace
}  // namespace fedbench
