// The scalar arithmetic of server_ops.hpp that the CPU and the CUDA back end share.
#pragma once

#include <cstring>

#include "kernels/server_ops.hpp"

namespace fedbench {

/// m = decay1 * m + gain1 * d, and v = decay2 * v + gain2 * d^2, where Yogi gives d^2 a sign.
struct ServerFactors {
  float decay1;
  float gain1;
  float decay2;
  float gain2;
};
inline ServerFactors factors_of(const ServerStep& step) {
  return {static_cast<float>(step.beta1),
          step.rule == ServerRule::momentum ? 1.0F : static_cast<float>(1 - step.beta1),
          step.rule == ServerRule::adam ? static_cast<float>(step.beta2) : 1.0F,
          step.rule == ServerRule::adagrad ? 1.0F : static_cast<float>(1 - step.beta2)};
}

/// A uniform number in (0, 1) from the upper 52 bits of two words, as in RandomKey::normal.
FEDBENCH_PORTABLE double open_unit_of(std::uint32_t low, std::uint32_t high) {
  const auto bits = static_cast<std::int64_t>((low | std::uint64_t{high} << 32) >> 12);
  return (static_cast<double>(bits) + 0.5) * 0x1p-52;
}

/// Orders floats by magnitude, with NaN above infinity.
FEDBENCH_PORTABLE std::uint32_t magnitude_bits(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits & 0x7FFFFFFFU;
}

/// Ends op::KeepLargest for one value.
FEDBENCH_PORTABLE void keep_or_defer(bool kept, float& weight, float base, float& residual) {
  const float update = weight - base + residual;
  weight = kept ? weight + residual : base;
  residual = kept ? 0 : update;
}

/// One value of op::Quantise. `largest` is its bucket's magnitude_bits. Each product is exact in
/// double precision or feeds a division, so no compiler can fuse one with a sum.
FEDBENCH_PORTABLE float quantised(float weight, float base, std::uint32_t largest, int levels,
                                  std::uint32_t word) {
  if (largest == 0) return base;
  float bound = 0;
  std::memcpy(&bound, &largest, sizeof bound);
  const double update = weight - base;
  const double level = std::floor(std::fabs(update) * levels / bound + (word >> 8) * 0x1p-24);
  return static_cast<float>(base + std::copysign(level * bound / levels, update));
}

}  // namespace fedbench
