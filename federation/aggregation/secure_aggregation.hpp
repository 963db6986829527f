// SecAgg+, after Bell et al., "Secure single-server aggregation with (poly)logarithmic overhead".
// Its keys follow from the seed, so it measures a cost and protects nobody. See docs/deployment.md.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/random.hpp"

namespace fedbench {

using Secret = std::array<std::uint8_t, 32>;

/// One round's clients on a ring, in a random order. Each shares masks with its nearest neighbours,
/// and they and it hold shares of its secrets.
class MaskRing {
 public:
  /// Both lists are in ascending order, and `reporting` is a part of `invited`.
  MaskRing(std::span<const std::int32_t> invited, std::span<const std::int32_t> reporting,
           RandomKey key);

  /// Each client's neighbours, among so many.
  static int degree(std::int64_t clients);
  /// What each client sends and gets for keys and shares.
  static std::int64_t bytes_to_server(std::int64_t clients);
  static std::int64_t bytes_to_client(std::int64_t clients);

  /// Whether most holders of every client's shares report. If not, the sum cannot be unmasked.
  [[nodiscard]] bool is_recoverable() const;
  /// Plays the clients first, first + step, ... of the ring, and the server's part for each.
  /// `mask(secret, subtract)` must add that secret's key stream to the sum. All masks cancel.
  void play(int first, int step, const std::function<void(const Secret&, bool)>& mask) const;

 private:
  /// The place itself, and then its neighbours.
  [[nodiscard]] std::vector<int> holders(int place) const;
  [[nodiscard]] Secret recovered(const Secret& secret, int place) const;

  std::vector<bool> reports_;  ///< By place on the ring.
  RandomKey key_;
};

}  // namespace fedbench
