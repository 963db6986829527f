// What the strategies are compared with. A client goes on from its own last model, with no server.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class OwnModel final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    return {.client_state = {{"model", layout.whole().count}}, .personal_models = true};
  }
  void personalise(ClientContext& client) const override {
    client.ops.copy(client.weights, client.state[0]);
  }
  void after_training(ClientContext& client) const override {
    client.ops.copy(client.state[0], client.weights);
  }
};

const Registry<Method> kInitial(
    {"initial", "Baseline: the starting model", {}, make_strategy<OwnModel>, MethodKind::initial});
const Registry<Method> kLocal(
    {"local", "Baseline: each client alone", {}, make_strategy<OwnModel>, MethodKind::local});
const Registry<Method> kCentral({"central",
                                 "Baseline: all clients' data in one place",
                                 {},
                                 make_strategy<OwnModel>,
                                 MethodKind::central});

}  // namespace
}  // namespace fedbench
