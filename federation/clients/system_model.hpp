// How fast the clients compute and talk, for the virtual clock. See docs/deployment.md.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/random.hpp"

namespace fedbench {

struct ClientProfile {
  double gflops = 100;
  double upload_mbps = 20;
  double download_mbps = 100;
  double latency_seconds = 0.05;  ///< One way.
  double availability = 1;        ///< The chance that it is online in a period.

  /// Training costs three times a forward pass.
  [[nodiscard]] double training_seconds(double forward_flops) const {
    return 3 * forward_flops / (1e9 * gflops);
  }
  [[nodiscard]] double upload_seconds(std::int64_t bytes) const {
    return latency_seconds + 8e-6 * static_cast<double>(bytes) / upload_mbps;
  }
  [[nodiscard]] double download_seconds(std::int64_t bytes) const {
    return latency_seconds + 8e-6 * static_cast<double>(bytes) / download_mbps;
  }
};

struct SystemModel {
  bool has_clock = false;  ///< Whether results have virtual time.
  ClientProfile median;
  double spread = 0;  ///< The deviation of the logarithm of each speed, rate and latency.
  std::shared_ptr<const std::vector<ClientProfile>> listed;  ///< If set, each client's own.
  double period_seconds = 60;
  double deadline_seconds = 0;  ///< 0 for none.
  double extra_clients = 0;     ///< A round invites this share more than it waits for.

  [[nodiscard]] ClientProfile profile(RandomKey key, std::int64_t client) const {
    if (listed) return listed->at(client);
    if (spread == 0) return median;
    const RandomKey own = key.with("profile").with(client);
    const auto drawn = [&](int index, double usual) {
      return usual * std::exp(spread * own.normal(index));
    };
    return {drawn(0, median.gflops), drawn(1, median.upload_mbps), drawn(2, median.download_mbps),
            drawn(3, median.latency_seconds), median.availability};
  }
};

/// What a real federation would have spent so far. All but `masking_seconds` follow from the seed.
struct Usage {
  double virtual_seconds = 0;
  std::int64_t bytes_to_server = 0;
  std::int64_t bytes_to_clients = 0;
  std::int64_t updates = 0;        ///< Those that have reached the server in time.
  std::int64_t clients_heard = 0;  ///< The clients that they came from.
  /// Under secure aggregation: the rounds that lost too many clients, and started their masks
  /// again.
  std::int64_t masking_restarts = 0;
  double masking_seconds = 0;  ///< Measured on this machine, and summed over clients and server.

  /// For a checkpoint.
  void fields(auto& archive) {
    archive.real("usage/virtual_seconds", virtual_seconds);
    archive.int64("usage/bytes_to_server", bytes_to_server);
    archive.int64("usage/bytes_to_clients", bytes_to_clients);
    archive.int64("usage/updates", updates);
    archive.int64("usage/clients_heard", clients_heard);
    archive.int64("usage/masking_restarts", masking_restarts);
    archive.real("usage/masking_seconds", masking_seconds);
  }
};

}  // namespace fedbench
