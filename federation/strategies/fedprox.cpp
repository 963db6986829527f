// Li et al., "Federated optimization in heterogeneous networks": a client's loss gains
// mu / 2 * |w - w_global|^2. The global model does not move while clients train.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class FedProx final : public Strategy {
 public:
  explicit FedProx(const Hyperparameters& given) : mu_(static_cast<float>(given.at("mu"))) {}

  StrategyNeeds declare(const WeightLayout& /*layout*/) override { return {.elementwise = true}; }

  void before_training(ClientContext& client) const override {
    client.correction = {.proximal = mu_, .reference = client.global.data};
  }

 private:
  float mu_;
};

const Registry<Method> kFedProx(
    {"fedprox",
     "A proximal term keeps clients near the global model",
     {Setting("mu", "0.01", "The weight of the proximal term.").range(0, 1e9)},
     make_strategy<FedProx>});

}  // namespace
}  // namespace fedbench
