// The ops of aggregation, on flat spans of device memory. Every `count` is a multiple of 8, and
// every span starts on a 16-byte boundary.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/random.hpp"
#include "kernels/tensor.hpp"

namespace fedbench {

/// One client's model, and what it weighs in an average.
struct Contribution {
  const float* weights = nullptr;
  double share = 0;  ///< Positive.
};
inline constexpr int kContributionsInAPass = 8;

/// How the average update d moves a weight w, with a first moment m and a second moment v.
enum class ServerRule : std::uint8_t {
  average,   ///< w += d.
  momentum,  ///< m = beta1 m + d; w += eta m.
  // In these, m = beta1 m + (1 - beta1) d, and then w += eta m / (sqrt(v) + tau).
  adam,     ///< v = beta2 v + (1 - beta2) d^2.
  yogi,     ///< v -= (1 - beta2) d^2 sign(v - d^2).
  adagrad,  ///< v += d^2.
};
FEDBENCH_PORTABLE constexpr int moments_of(ServerRule rule) {
  if (rule == ServerRule::average) return 0;
  return rule == ServerRule::momentum ? 1 : 2;
}

struct ServerStep {
  ServerRule rule = ServerRule::average;
  float eta = 1;
  double beta1 = 0;
  double beta2 = 0;
  float tau = 0;
};

/// What a strategy and a recipe change in each of a client's optimiser steps, just before it:
///   gradient = min(1, clip_norm / (|gradient| + 1e-6)) * gradient + decay * weight
///              + proximal * (weight - reference)
///   weight = keep * weight + control_variate
/// It lives in device memory, so that one recorded step serves every strategy. Both spans are laid
/// out as the weights.
struct StepCorrection {
  float proximal = 0;
  const float* reference = nullptr;        ///< Null for no proximal term.
  const float* control_variate = nullptr;  ///< Optional.
  float decay = 0;                         ///< Weight decay as SGD and Adam have it.
  float keep = 1;                          ///< AdamW's 1 - rate * decay.
  float clip_norm = 0;                     ///< 0 for no clip. The norm is over all the weights.

  [[nodiscard]] bool changes_nothing() const {
    return reference == nullptr && control_variate == nullptr && decay == 0 && keep == 1 &&
           clip_norm == 0;
  }
  /// The gradient's factor, which is NaN if its squared norm is.
  [[nodiscard]] FEDBENCH_PORTABLE float clip_factor(double squared_norm) const {
    const auto factor = static_cast<float>(clip_norm / (std::sqrt(squared_norm) + 1e-6));
    return factor > 1 ? 1 : factor;
  }
};

/// Clients' models, whose updates `weights - base` are compressed in place. Every back end gives
/// the same bits, and a value that is not finite stays so.
struct UpdateRows {
  int rows;
  std::int64_t count;   ///< The values of a row that are compressed; below 2^32.
  std::int64_t stride;  ///< The floats from one row to the next, of `weights` and of `bases`.
  float* weights;
  const float* bases;
  const std::int32_t* base_rows = nullptr;  ///< Each row's base. Null for row 0.

  [[nodiscard]] FEDBENCH_PORTABLE float* own(int row) const { return weights + row * stride; }
  [[nodiscard]] FEDBENCH_PORTABLE const float* base(int row) const {
    return bases + (base_rows == nullptr ? 0 : base_rows[row] * stride);
  }
};

namespace op {

/// Top-k with error feedback. Of u = weights - base + residual, the `kept` of greatest magnitude
/// are sent, the earlier first among equals: there weights += residual, and residual = 0. Elsewhere
/// weights = base, and residual = u.
struct KeepLargest {
  UpdateRows updates;
  std::int64_t kept;                            ///< From 1 to the count.
  float* residuals;                             ///< [any, count]
  const std::int32_t* residual_rows = nullptr;  ///< Each row's residual. Null for its own index.

  [[nodiscard]] FEDBENCH_PORTABLE float* residual(int row) const {
    return residuals + (residual_rows == nullptr ? row : residual_rows[row]) * updates.count;
  }
};

/// QSGD. With m the greatest magnitude in its bucket, each u = weights - base becomes
/// sign(u) * floor(|u| * levels / m + r) * m / levels. Value i's r is the upper 24 bits
/// of word i % 4 of keys[row].words(i / 4), as a fraction.
struct Quantise {
  static constexpr int kBucket = 512;

  UpdateRows updates;
  int levels;
  const RandomKey* keys;
};

/// Adds ChaCha20's key stream (RFC 8439, with a zero nonce and from block 0) to a sum, as
/// little-endian words and modulo 2^64.
struct AddMask {
  std::int64_t count;
  std::array<std::uint32_t, 8> key;
  bool subtract;
  std::int64_t* sum;
};

/// Adds the updates of 1 to kContributionsInAPass clients to an exact sum, in one pass over it.
/// With u = share * (double(weights[i]) - base[i]), sum[i] += u * 2^fraction_bits, rounded to the
/// nearest integer, ties to even. If u is not finite or |u| * 2^fraction_bits >= share * 2^62, it
/// adds nothing there and sets *diverged to 1; so while the shares sum to 1 at most, the sum cannot
/// wrap. Every back end gives the same bits. On a GPU, several streams may add to one sum at once.
struct EncodeUpdate {
  std::int64_t count;
  int client_count;
  std::array<Contribution, kContributionsInAPass> clients;
  const float* base;  ///< Null for zeros.
  int fraction_bits;
  std::int64_t* sum;
  std::int32_t* diverged;
  bool accumulate = true;  ///< If false, the sum starts from zero, and is not read.
};

/// Moves `base` by the update d = double(sum[i]) * 2^-fraction_bits, into `weights`, which may be
/// `base`. ServerRule::average gives float(base[i] + d), the same bits on every back end; the
/// others work in float32. No value's result depends on its index, so the spans may hold many
/// models.
struct ApplyUpdate {
  std::int64_t count;
  const std::int64_t* sum;
  const float* base;  ///< Null for zeros.
  int fraction_bits;
  float* weights;
  ServerStep step = {};
  float* first_moment = nullptr;  ///< Only the first moments_of(step.rule) of the two are used.
  float* second_moment = nullptr;
};

/// sum[i] += key.normal(first + i) * deviation * 2^fraction_bits, rounded to the nearest integer.
/// That scale is below 2^59. Back ends agree to the last few bits of a double.
struct AddNoise {
  std::int64_t count;
  RandomKey key;
  std::int64_t first;
  double deviation;
  int fraction_bits;
  std::int64_t* sum;
};

/// y[i] = the mean of rows[0..members)[i] without its `trim` lowest and `trim` highest values, of
/// which a NaN counts as +infinity. A trim of (members - 1) / 2 gives the median. A mean that is
/// not finite gives 0, and sets *diverged to 1.
struct TrimmedMean {
  std::int64_t count;
  int members;
  const float* const* rows;  ///< The table is in device memory too.
  int trim;
  float* y;
  std::int32_t* diverged;
};

/// distances[m] = the sum over i of (x[i] - rows[m][i])^2, in double precision, and in an order
/// that depends only on `count` and `members`, which is from 1 to kMaxDistances.
struct SquaredDistances {
  std::int64_t count;
  const float* x;
  int members;
  const float* const* rows;  ///< The table is in device memory too.
  double* distances;
};
inline constexpr int kMaxDistances = 1024;

/// result = max(floor, keep * x + scale * (y - z)), through which NaN passes. Any of x, y and z may
/// be null for zeros, or be the result.
struct AddScaled {
  std::int64_t count;
  float keep;
  const float* x;
  float scale;
  const float* y;
  const float* z;
  float* result;
  float floor = -std::numeric_limits<float>::infinity();
};

/// target[to[r]] = scales[r] * source[from[r]], for rows of `count` values. A null index stands for
/// r, and null scales for 1. No row is written twice, or read after another has written it.
struct CopyRows {
  std::int64_t count;
  int rows;
  const float* source;
  const std::int32_t* from;
  float* target;
  const std::int32_t* to;
  const float* scales = nullptr;
  /// The floats between two rows, in multiples of 8. A source gap of -count repeats one row.
  std::int64_t source_gap = 0;
  std::int64_t target_gap = 0;
};

/// Applies a StepCorrection just before the optimiser's op, to the values from `first` on in the
/// correction's spans. The gradients are of `element`.
struct CorrectStep {
  std::int64_t count;
  const StepCorrection* correction;
  std::int64_t first;
  float* weights;
  Element element;
  void* gradients;
  const double* squared_norm = nullptr;  ///< The whole gradient's. Null where there is no clip.
};

}  // namespace op
}  // namespace fedbench
