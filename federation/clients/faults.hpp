// Byzantine clients: what they do wrong in every round.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fedbench {

/// `share` of so many, rounded down. In binary, 0.29 * 100 falls short of 29.
inline std::int64_t share_of_clients(double share, std::int64_t clients) {
  return static_cast<std::int64_t>(share * static_cast<double>(clients) + 1e-9);
}

/// The clients that are listed, and the first `share` of a federation's clients.
struct FaultyClients {
  std::vector<int> listed;
  double share = 0;

  [[nodiscard]] bool has(std::int64_t client, std::int64_t clients) const {
    return client < share_of_clients(share, clients) || std::ranges::count(listed, client) > 0;
  }
};

struct Faults {
  FaultyClients flip;  ///< Clients that train on class (classes - 1 - label), in the baselines too.
  /// Clients that multiply their change to the trainable weights by `scale`.
  FaultyClients scaled;
  float scale = 1;
};

}  // namespace fedbench
