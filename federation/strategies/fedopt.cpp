// The mean update passes through a server optimiser: those of Reddi et al., "Adaptive federated
// optimization", and momentum, as Flower has them. The adaptive ones' defaults are Flower 1.8's.
#include <cmath>

#include "federation/strategies/strategy.hpp"

namespace fedbench {
namespace {

template <ServerRule rule>
class FedOpt final : public Strategy {
 public:
  explicit FedOpt(Hyperparameters given)
      : eta_(given["eta"]),
        corrects_bias_(given["bias_correction"] != 0),
        step_{rule, 0, given["beta1"], given["beta2"], static_cast<float>(given["tau"])} {}

  StrategyNeeds declare(const WeightLayout& layout) override {
    const std::int64_t count = layout.trainable().count;
    std::vector<NamedArray> moments{{"first_moment", count}, {"second_moment", count}};
    moments.resize(moments_of(rule));
    return {.server_state = moments, .elementwise = true, .server_only = true};
  }

  /// As in later releases of Flower, the bias correction of round t has the exponent t + 1.
  void aggregate(ServerContext& server) const override {
    ServerStep step = step_;
    const double t = server.round() + 1.0;
    const double correction =
        std::sqrt(1 - std::pow(step.beta2, t)) / (1 - std::pow(step.beta1, t));
    step.eta = static_cast<float>(corrects_bias_ ? eta_ * correction : eta_);
    server.average(step, server.state());
  }

 private:
  double eta_;
  bool corrects_bias_;
  ServerStep step_;
};

// The kernels take eta and tau as float32, and the padding between tensors divides 0 by tau.
Setting eta_setting(const char* usual) {
  return Setting("eta", usual, "The server's learning rate.").range(1e-37, 1e38);
}

Setting tau_setting(const char* usual) {
  return Setting("tau", usual, "Added to the root of the second moment.").range(1e-37, 1e38);
}

Setting beta1_setting() { return Setting("beta1", "0.9", "The first moment's decay.").below_one(); }

std::vector<Setting> adam_settings(const char* eta, const char* tau) {
  return {eta_setting(eta), tau_setting(tau), beta1_setting(),
          Setting("beta2", "0.99", "The second moment's decay.").below_one(),
          Setting("bias_correction", "false", "Correct the moments' start at zero.")};
}

const Registry<Method> kFedAvgM({"fedavgm",
                                 "Momentum at the server",
                                 {eta_setting("1.0"), beta1_setting()},
                                 make_strategy<FedOpt<ServerRule::momentum>>});
const Registry<Method> kFedAdam({"fedadam", "Adam at the server", adam_settings("0.1", "1e-9"),
                                 make_strategy<FedOpt<ServerRule::adam>>});
const Registry<Method> kFedYogi({"fedyogi", "Yogi at the server", adam_settings("0.01", "1e-3"),
                                 make_strategy<FedOpt<ServerRule::yogi>>});
const Registry<Method> kFedAdagrad({"fedadagrad",
                                    "Adagrad at the server",
                                    {eta_setting("0.1"), tau_setting("1e-9")},
                                    make_strategy<FedOpt<ServerRule::adagrad>>});

}  // namespace
}  // namespace fedbench
