// How much a client trains in a round, and at what rate.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "kernels/tensor.hpp"

namespace fedbench {

/// So many epochs or, if `steps` is above 0, so many steps. Steps go through shuffled epochs too,
/// and an epoch's last batch may be short.
struct LocalWork {
  int epochs = 1;
  int steps = 0;
  std::int64_t batch = 1;

  [[nodiscard]] std::int64_t steps_of(std::int64_t examples) const {
    return steps > 0 && examples > 0 ? steps : epochs * divide_up(examples, batch);
  }
  /// The examples that it trains on, each counted as often as it is seen.
  [[nodiscard]] std::int64_t samples_of(std::int64_t examples) const {
    if (steps == 0 || examples == 0) return examples * epochs;
    const std::int64_t in_epoch = divide_up(examples, batch);
    return steps / in_epoch * examples + steps % in_epoch * batch;
  }
  /// The epochs that it amounts to, for estimates.
  [[nodiscard]] double passes(double examples) const {
    return steps == 0 ? epochs
                      : steps / std::max(1.0, std::ceil(examples / static_cast<double>(batch)));
  }
};

/// PyTorch's MultiStepLR or CosineAnnealingLR, stepped after each round. By default it is constant.
struct RateSchedule {
  bool cosine = false;
  std::vector<int> milestones;  ///< After each of these rounds, the rate is multiplied by `gamma`.
  double gamma = 1;

  [[nodiscard]] bool is_constant() const { return !cosine && milestones.empty(); }
  /// The rate's factor in a round, counted from 1.
  [[nodiscard]] double factor(int round, int rounds) const {
    if (cosine) return (1 + std::cos(std::numbers::pi * (round - 1) / rounds)) / 2;
    return std::pow(gamma,
                    std::ranges::count_if(milestones, [&](int after) { return after < round; }));
  }
};

}  // namespace fedbench
