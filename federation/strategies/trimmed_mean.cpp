// The coordinate-wise median and trimmed mean of Yin et al., "Byzantine-robust distributed
// learning: towards optimal statistical rates". Every client counts the same.
#include <algorithm>

#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

class TrimmedMeanStrategy final : public Strategy {
 public:
  explicit TrimmedMeanStrategy(const Hyperparameters& given)
      : share_(given.contains("trim") ? given.at("trim") : 0.5) {}

  StrategyNeeds declare(const WeightLayout& /*layout*/) override {
    return {.every_model = true, .plain_below = share_ > 0 ? 1 / share_ : 0, .server_only = true};
  }

  void aggregate(ServerContext& server) const override {
    const auto clients = static_cast<int>(server.reports().size());
    server.trimmed_mean(std::min(static_cast<int>(share_ * clients), (clients - 1) / 2));
  }

 private:
  double share_;  ///< The share of the clients that is cut from each end.
};

const Registry<Method> kMedian(
    {"median", "Each value's median", {}, make_strategy<TrimmedMeanStrategy>});
const Registry<Method> kTrimmedMean(
    {"trimmed_mean",
     "Each value's mean without its extremes",
     {Setting("trim", "0.2", "The share of the clients cut from each end, rounded down.")
          .range(0, 0.5)},
     make_strategy<TrimmedMeanStrategy>});

}  // namespace
}  // namespace fedbench
