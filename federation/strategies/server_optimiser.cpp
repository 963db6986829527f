#include "federation/strategies/server_optimiser.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "core/error.hpp"

namespace fedbench {

ServerOptimiser ServerOptimiser::defaults(ServerRule rule) {
  if (rule == ServerRule::adam) return {rule, 0.1, 0.9, 0.99, 1e-9};
  if (rule == ServerRule::yogi) return {rule, 0.01, 0.9, 0.99, 1e-3};
  if (rule == ServerRule::adagrad) return {rule, 0.1, 0, 0, 1e-9};
  return {rule};
}

void ServerOptimiser::check(std::string_view method) const {
  const auto require = [&](bool holds, std::string_view name, double value, std::string_view rest) {
    if (!holds) throw InputError(fmt::format("{}: {} is {}, but {}", method, name, value, rest));
  };
  // The kernels take them as float32, and a gap between tensors divides 0 by tau.
  const auto positive = [](double value) {
    return value >= std::numeric_limits<float>::min() && value <= std::numeric_limits<float>::max();
  };
  require(positive(eta), "eta", eta, "must be above 0 and within float32's range");
  require(beta1 >= 0 && beta1 < 1, "beta1", beta1, "must be at least 0 and below 1");
  require(beta2 >= 0 && beta2 < 1, "beta2", beta2, "must be at least 0 and below 1");
  require(moments_of(rule) < 2 || positive(tau), "tau", tau,
          "must be above 0 and within float32's range");
}

ServerStep ServerOptimiser::step(int round) const {
  double rate = eta;
  if (bias_correction && (rule == ServerRule::adam || rule == ServerRule::yogi)) {
    rate *= std::sqrt(1 - std::pow(beta2, round + 1.0)) / (1 - std::pow(beta1, round + 1.0));
  }
  return {rule, static_cast<float>(rate), beta1, beta2, static_cast<float>(tau)};
}

}  // namespace fedbench
