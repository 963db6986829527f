// Arivazhagan et al., "Federated learning with personalization layers": a client keeps its head.
#include <algorithm>

#include "federation/strategies/kept_layers.hpp"

namespace fedbench {
namespace {

class FedPer final : public KeptLayers {
 public:
  explicit FedPer(const Hyperparameters& given) : stages_(static_cast<int>(given.at("stages"))) {}

  StrategyNeeds declare(const WeightLayout& layout) override {
    const int first = layout.tensors.back().stage + 1 - stages_;
    const auto is_shared = [&](const Parameter& tensor) {
      return tensor.stage < first && tensor.stage >= layout.first_trained_stage;
    };
    StrategyNeeds needs =
        keep("head", layout, [first](const Parameter& tensor) { return tensor.stage >= first; });
    if (!layout.batched && std::ranges::none_of(layout.tensors, is_shared))
      needs.obstacle = "clients would keep every layer that trains, and share none";
    return needs;
  }

 private:
  int stages_;
};

const Registry<Method> kFedPer(
    {"fedper",
     "Clients keep their last layers",
     {Setting("stages", "1", "The last stages that a client keeps; 1 is the head.").whole(1, 1000)},
     make_strategy<FedPer>});

}  // namespace
}  // namespace fedbench
