// Li et al., "FedBN: federated learning on non-IID features via local batch normalization": a
// client keeps its norm layers.
#include "federation/strategies/kept_layers.hpp"

namespace fedbench {
namespace {

class FedBn final : public KeptLayers {
 public:
  StrategyNeeds declare(const WeightLayout& layout) override {
    StrategyNeeds needs = keep("norm_layers", layout, [](const Parameter& tensor) {
      return tensor.role() != Role::weight;
    });
    if (needs.extra_to_server == 0)
      needs.obstacle = "the model has no norm layers for a client to keep";
    return needs;
  }
};

const Registry<Method> kFedBn(
    {"fedbn", "Clients keep their norm layers", {}, make_strategy<FedBn>});

}  // namespace
}  // namespace fedbench
