// Which rank has which generated client. All federations' clients are numbered end to end, and
// number i belongs to rank i % ranks, which evens out the work without a list of their sizes.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/tensor.hpp"

namespace fedbench {

/// The sharding of one batch. `model` is a federation's index, and `client` one of its clients.
class ClientShards {
 public:
  /// `bounds` has the number of each federation's first client, and then the end of the last.
  ClientShards(std::vector<std::int64_t> bounds, int ranks)
      : bounds_(std::move(bounds)), ranks_(ranks) {}

  [[nodiscard]] std::int64_t number(int model, std::int64_t client) const {
    return bounds_[model] + client;
  }
  [[nodiscard]] int rank_of(int model, std::int64_t client) const {
    return static_cast<int>(number(model, client) % ranks_);
  }
  /// The client's index among its rank's clients, over all the federations.
  [[nodiscard]] std::int64_t row_of(int model, std::int64_t client) const {
    return (number(model, client) - bounds_.front()) / ranks_;
  }
  /// A rank has the clients first, first + ranks, and so on: `count` of them.
  [[nodiscard]] std::int64_t first(int model, int rank) const {
    return (rank + ranks_ - bounds_[model] % ranks_) % ranks_;
  }
  [[nodiscard]] std::int64_t count(int model, int rank) const {
    return divide_up(bounds_[model + 1] - bounds_[model] - first(model, rank), ranks_);
  }

 private:
  std::vector<std::int64_t> bounds_;
  std::int64_t ranks_;
};

/// The clients that one set of ranks got through in a round. A rank takes its own of a federation
/// in rising order, so one bound says how far it came.
struct TrainedClients {
  std::int64_t ranks = 1;
  std::vector<std::int64_t> bounds;  ///< [federations, client % ranks]

  [[nodiscard]] bool has(int model, std::int64_t client) const {
    return client < bounds[model * ranks + client % ranks];
  }
};

}  // namespace fedbench
