// What the server does with the average update: the optimisers of Reddi et al., "Adaptive federated
// optimization", and momentum, as Flower has them.
#pragma once

#include <string_view>

#include "kernels/server_ops.hpp"

namespace fedbench {

struct ServerOptimiser {
  ServerRule rule = ServerRule::average;
  double eta = 1;
  double beta1 = 0;  ///< Also the momentum of ServerRule::momentum.
  double beta2 = 0;
  double tau = 0;
  /// Of `adam` and `yogi`. As in later releases of Flower, round t has the exponent t + 1.
  bool bias_correction = false;

  /// Flower 1.8's settings.
  static ServerOptimiser defaults(ServerRule rule);

  /// Throws InputError, naming `method` and the setting, for a value outside its limits.
  void check(std::string_view method) const;
  /// For op::ApplyUpdate, in a round counted from 1. The moments start at zero.
  [[nodiscard]] ServerStep step(int round) const;
};

}  // namespace fedbench
