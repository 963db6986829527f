// The scalar arithmetic of server_ops.hpp that the CPU and the CUDA back end share.
#pragma once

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

}  // namespace fedbench
