// McMahan et al., "Communication-efficient learning of deep networks from decentralized data".
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class FedAvg final : public Strategy {
 public:
  StrategyNeeds declare(const WeightLayout& /*layout*/) override {
    return {.elementwise = true, .server_only = true};
  }
};

const Registry<Method> kFedAvg(
    {"fedavg", "The mean of the models, weighted by their examples", {}, make_strategy<FedAvg>});
const Registry<Method> kFedSgd({"fedsgd",
                                "FedAvg after every epoch",
                                {},
                                make_strategy<FedAvg>,
                                MethodKind::strategy_by_epoch});

}  // namespace
}  // namespace fedbench
