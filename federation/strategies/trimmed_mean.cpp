// The coordinate-wise median and trimmed mean of Yin et al., "Byzantine-robust distributed
// learning: towards optimal statistical rates". Every client counts the same.
#include <algorithm>

#include "federation/strategies/strategies.hpp"

namespace fedbench {
namespace {

class TrimmedMeanStrategy final : public Strategy {
 public:
  explicit TrimmedMeanStrategy(double share) : share_(share) {}

  StrategyNeeds declare(const WeightLayout& /*layout*/) override { return {.every_model = true}; }

  void aggregate(ServerContext& server) const override {
    const auto clients = static_cast<int>(server.reports().size());
    server.trimmed_mean(std::min(static_cast<int>(share_ * clients), (clients - 1) / 2));
  }

 private:
  double share_;  ///< Of the clients, cut from each end.
};

}  // namespace

std::unique_ptr<Strategy> make_median(const Hyperparameters& /*given*/) {
  return std::make_unique<TrimmedMeanStrategy>(0.5);
}

std::unique_ptr<Strategy> make_trimmed_mean(const Hyperparameters& given) {
  return std::make_unique<TrimmedMeanStrategy>(hyperparameter(given, "trim", 0, 0.5));
}

}  // namespace fedbench
