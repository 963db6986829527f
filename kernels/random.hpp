// Random numbers as a pure function of a key and an index, so that they cannot depend on the rank,
// the thread or the order of calls. The generator is Philox4x32-10 (Salmon et al., "Parallel random
// numbers: as easy as 1, 2, 3").
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/portable.hpp"

namespace fedbench {

using RandomWords = std::array<std::uint32_t, 4>;

FEDBENCH_PORTABLE RandomWords philox(std::uint64_t key, std::uint64_t low, std::uint64_t high) {
  const auto lower = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  RandomWords words{lower(low), lower(low >> 32), lower(high), lower(high >> 32)};
  std::uint32_t key0 = lower(key);
  std::uint32_t key1 = lower(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * words[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * words[2];
    words = {lower(second >> 32) ^ words[1] ^ key0, lower(second),
             lower(first >> 32) ^ words[3] ^ key1, lower(first)};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return words;
}

/// Names one stream of numbers: `RandomKey{seed}.with("shuffle").with(round).with(client)`.
struct RandomKey {
  std::uint64_t value = 0;

  [[nodiscard]] FEDBENCH_PORTABLE RandomKey with(std::int64_t number) const {
    const RandomWords mixed = philox(value, static_cast<std::uint64_t>(number), 1);
    return {mixed[0] | std::uint64_t{mixed[1]} << 32};
  }
  [[nodiscard]] RandomKey with(std::string_view purpose) const;

  [[nodiscard]] FEDBENCH_PORTABLE RandomWords words(std::uint64_t index) const {
    return philox(value, index, 0);
  }
  /// Uniform in [0, 1), from 24 bits: the same number on the host and on the GPU.
  [[nodiscard]] FEDBENCH_PORTABLE float uniform(std::uint64_t index) const {
    return static_cast<float>(words(index)[0] >> 8) * 0x1p-24F;
  }
  /// Uniform in (0, 1), from 52 bits.
  [[nodiscard]] double open_uniform(std::uint64_t index) const;
  /// Standard normal.
  [[nodiscard]] double normal(std::uint64_t index) const;
  /// An integer in [0, bound), with a bias below bound / 2^64.
  [[nodiscard]] std::uint64_t below(std::uint64_t bound, std::uint64_t index) const;
};

/// `values` in a uniformly random order.
std::vector<std::int32_t> shuffled(std::vector<std::int32_t> values, RandomKey key);

}  // namespace fedbench
