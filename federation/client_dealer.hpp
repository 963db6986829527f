// Which rank trains which of a streamed round's clients, and which have been trained.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mpi/world.hpp"

namespace fedbench {

/// The clients that one set of ranks got through. A rank takes those of a federation whose number
/// leaves one remainder when divided by the ranks, in rising order, so a bound says how far it is.
struct DealtClients {
  std::int64_t ranks = 1;
  std::vector<std::int64_t> bounds;  ///< [federations, remainder]

  [[nodiscard]] bool has(int federation, std::int64_t client) const {
    return client < bounds[federation * ranks + client % ranks];
  }
};

/// A rank's clients of one federation: the first, and how many.
struct OwnClients {
  std::int64_t first;
  std::int64_t count;
};
/// `before` is the clients of all the federations before this one.
OwnClients deal(std::int64_t before, std::int64_t clients, int rank, int ranks);

/// Hands this rank's clients to its workers, each once. All federations' clients, end to end, are
/// dealt to the ranks like cards, which evens out their work without a list of their sizes.
class ClientDealer {
 public:
  struct Card {
    int federation;
    std::int64_t client;
  };

  /// `clients` has each federation's number of them, and `order` the federations to deal.
  ClientDealer(std::span<const std::int64_t> clients, std::span<const int> order,
               const World& world);

  [[nodiscard]] std::int64_t total() const { return total_; }
  [[nodiscard]] bool exhausted() const { return cursor_ >= total_; }
  /// Any thread may call it.
  std::optional<Card> next();
  /// By all ranks, which call it together.
  [[nodiscard]] DealtClients dealt() const;

 private:
  struct Hand {
    std::int64_t begin;
    std::int64_t count;
    Card first;
  };

  const World& world_;
  std::int64_t ranks_;
  std::size_t federations_;
  std::vector<Hand> hands_;
  std::int64_t total_ = 0;
  std::atomic<std::int64_t> cursor_ = 0;
};

}  // namespace fedbench
