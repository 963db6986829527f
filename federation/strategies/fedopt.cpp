// FedAvgM, FedAdam, FedYogi and FedAdagrad: the mean update passes through a server optimiser.
#include "federation/strategies/server_optimiser.hpp"
#include "federation/strategies/strategies.hpp"

namespace fedbench {
namespace {

class FedOpt final : public Strategy {
 public:
  explicit FedOpt(const ServerOptimiser& optimiser) : optimiser_(optimiser) {}

  StrategyNeeds declare(const WeightLayout& layout) override {
    const std::int64_t count = layout.trainable().count;
    StrategyNeeds needs{.server_state = {{"first_moment", count}, {"second_moment", count}}};
    needs.server_state.resize(moments_of(optimiser_.rule));
    return needs;
  }

  void aggregate(ServerContext& server) const override {
    server.average(optimiser_.step(server.round()), server.state());
  }

 private:
  ServerOptimiser optimiser_;
};

template <ServerRule rule>
std::unique_ptr<Strategy> make_fedopt(const Hyperparameters& given) {
  const auto or_zero = [&](const char* name) { return given.contains(name) ? given.at(name) : 0; };
  const ServerOptimiser optimiser{rule,
                                  given.at("eta"),
                                  or_zero("beta1"),
                                  or_zero("beta2"),
                                  or_zero("tau"),
                                  given.contains("bias_correction") &&
                                      whole_hyperparameter(given, "bias_correction", 0, 1) == 1};
  optimiser.check("at the server");
  return std::make_unique<FedOpt>(optimiser);
}

}  // namespace

Method server_optimiser_method(std::string_view name, std::string_view summary, ServerRule rule) {
  const auto [_, eta, beta1, beta2, tau, corrected] = ServerOptimiser::defaults(rule);
  if (rule == ServerRule::momentum) {
    return {name, summary, {{"eta", eta}, {"beta1", beta1}}, make_fedopt<ServerRule::momentum>};
  }
  if (rule == ServerRule::adagrad) {
    return {name, summary, {{"eta", eta}, {"tau", tau}}, make_fedopt<ServerRule::adagrad>};
  }
  return {name,
          summary,
          {{"eta", eta},
           {"beta1", beta1},
           {"beta2", beta2},
           {"tau", tau},
           {"bias_correction", corrected ? 1 : 0}},
          rule == ServerRule::adam ? make_fedopt<ServerRule::adam> : make_fedopt<ServerRule::yogi>};
}

}  // namespace fedbench
