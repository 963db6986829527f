// Whether a run's needs fit the machines that it has.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/estimate.hpp"
#include "runtime/machine_limits.hpp"

namespace fedbench {

/// What one rank asks of one limit.
struct Claim {
  struct Amount {
    double bytes = 0;
    /// The claim's largest part.
    double part_bytes = 0;
    std::string part;
    std::string remedy;
  };

  Limit limit;
  Amount least;
  Amount worst;

  void serialize(auto& archive) {
    archive(limit.pool, limit.name, limit.bytes, limit.enforced);
    for (Amount* one : {&least, &worst})
      archive(one->bytes, one->part_bytes, one->part, one->remedy);
  }
};

/// The sum of the rank's needs that lie in one of `stores`.
Claim claim_on(const Limit& limit, const Needs& needs, std::span<const Store> stores, int rank);

/// Sentences with the need, the limit and the remedy. Each kind of remedy is given once.
struct Fit {
  std::vector<std::string> refusals;  ///< What is certain does not fit.
  std::vector<std::string> warnings;  ///< Only the worst case does not, or the limit is lenient.
};

/// Claims on the same pool add up.
Fit judge(std::span<const Claim> claims);

}  // namespace fedbench
