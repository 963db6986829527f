// What a client does to its update before it sends it: compression, and masks.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/reference/evaluate.hpp"

namespace fedbench::reference {
namespace {

bool is_larger(float first, float second) {
  return !std::isnan(second) && (std::isnan(first) || std::abs(first) > std::abs(second));
}

std::array<std::uint32_t, 16> chacha_block(const std::array<std::uint32_t, 8>& key,
                                           std::uint32_t counter) {
  std::array<std::uint32_t, 16> start{0x61707865, 0x3320646E, 0x79622D32, 0x6B206574};
  std::ranges::copy(key, start.begin() + 4);
  start[12] = counter;
  std::array<std::uint32_t, 16> x = start;
  for (int round = 0; round < 20; ++round) {
    for (int column = 0; column < 4; ++column) {
      const auto word = [&](int row) -> std::uint32_t& {
        return x[4 * row + (column + round % 2 * row) % 4];
      };
      for (int half = 0; const int bits : {16, 12, 8, 7}) {
        const int sum = half++ % 2 * 2;  // a += b, d ^= a; then c += d, b ^= c.
        word(sum) += word(sum + 1);
        word(3 - sum) = std::rotl(word(3 - sum) ^ word(sum), bits);
      }
    }
  }
  std::ranges::transform(x, start, x.begin(), std::plus());
  return x;
}

}  // namespace

void evaluate(const op::KeepLargest& op) {
  for (int row = 0; row < op.updates.rows; ++row) {
    float* weights = op.updates.own(row);
    const float* base = op.updates.base(row);
    float* residual = op.residual(row);
    const auto update = [&](std::int64_t i) { return weights[i] - base[i] + residual[i]; };
    std::vector<std::int64_t> order(op.updates.count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, is_larger, update);
    for (std::int64_t place = 0; const std::int64_t i : order) {
      if (place++ < op.kept) {
        weights[i] += residual[i];
        residual[i] = 0;
      } else {
        residual[i] = update(i);
        weights[i] = base[i];
      }
    }
  }
}

void evaluate(const op::Quantise& op) {
  for (int row = 0; row < op.updates.rows; ++row) {
    float* weights = op.updates.own(row);
    const float* base = op.updates.base(row);
    for (std::int64_t first = 0; first < op.updates.count; first += op::Quantise::kBucket) {
      const std::int64_t end = std::min(first + op::Quantise::kBucket, op.updates.count);
      float largest = 0;
      for (std::int64_t i = first; i < end; ++i) {
        if (is_larger(weights[i] - base[i], largest)) largest = std::abs(weights[i] - base[i]);
      }
      for (std::int64_t i = first; i < end && largest != 0; ++i) {
        const double update = weights[i] - base[i];
        const double draw = std::ldexp(op.keys[row].words(i / 4)[i % 4] >> 8, -24);
        const double size =
            std::floor(std::abs(update) * op.levels / largest + draw) * largest / op.levels;
        weights[i] = static_cast<float>(base[i] + (update < 0 ? -size : size));
      }
    }
  }
}

void evaluate(const op::AddMask& op) {
  for (std::int64_t i = 0; i < op.count; ++i) {
    const auto block = chacha_block(op.key, static_cast<std::uint32_t>(i / 8));
    const std::uint64_t mask = block[i % 8 * 2] | std::uint64_t{block[i % 8 * 2 + 1]} << 32;
    op.sum[i] = static_cast<std::int64_t>(static_cast<std::uint64_t>(op.sum[i]) +
                                          (op.subtract ? -mask : mask));
  }
}

}  // namespace fedbench::reference
