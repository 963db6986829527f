// Nguyen et al., "Federated learning with buffered asynchronous aggregation", and Xie et al.,
// "Asynchronous federated optimization". The timeline says who arrives when, and Batch weighs each
// update by its staleness, so what is left here is FedAvg.
#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class Asynchronous final : public Strategy {
 public:
  explicit Asynchronous(const Hyperparameters& given)
      : rule_(given.contains("alpha")
                  ? Asynchrony{1, given.at("alpha"), given.at("staleness"), true}
                  : Asynchrony{static_cast<int>(given.at("buffer")), given.at("eta"),
                               given.at("staleness")}) {}

  StrategyNeeds declare(const WeightLayout& /*layout*/) override {
    return {.asynchrony = rule_, .elementwise = true};
  }

 private:
  Asynchrony rule_;
};

Setting staleness_setting() {
  return Setting("staleness", "0.5", "An update that is t steps old counts 1 / (1 + t)^this.")
      .range(0, 10);
}

const Registry<Method> kFedBuff(
    {"fedbuff",
     "Asynchronous: the server steps whenever its buffer is full",
     {Setting("buffer", "0", "The updates in a step; 0 is half of those in training, up to 10.")
          .whole(0, 1e6),
      Setting("eta", "1.0", "The server's learning rate.").positive(1e4), staleness_setting()},
     make_strategy<Asynchronous>,
     MethodKind::asynchronous});
const Registry<Method> kFedAsync(
    {"fedasync",
     "Asynchronous: the server mixes in each model as it arrives",
     {Setting("alpha", "0.6", "The share of a fresh model in the mix.").positive(1),
      staleness_setting()},
     make_strategy<Asynchronous>,
     MethodKind::asynchronous});

}  // namespace
}  // namespace fedbench
