// The scalar arithmetic that the CPU and the CUDA back end share. The reference has its own.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/ops.hpp"

namespace fedbench {

/// Every activation is clamp(x, low, high).
struct Bounds {
  float low;
  float high;
};
FEDBENCH_PORTABLE Bounds bounds_of(Activation activation) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return {activation == Activation::none ? -kInfinity : 0.0F,
          activation == Activation::relu6 ? 6.0F : kInfinity};
}

/// Whether a curve is a gate g(x), which rises from 0 to 1. The others are x * g(x).
FEDBENCH_PORTABLE constexpr bool is_gate_alone(Curve curve) {
  return curve == Curve::sigmoid || curve == Curve::hardsigmoid;
}
/// The gate of gelu_tanh is the sigmoid of kGeluLinear * x + kGeluCubic * x^3.
inline constexpr float kGeluLinear = 1.5957691216F;
inline constexpr float kGeluCubic = 0.0713548163F;

struct Pixel {
  int image;
  int y;
  int x;
};
FEDBENCH_PORTABLE Pixel pixel_at(const Shape& shape, int row) {
  const int line = row / shape.width;
  return {line / shape.height, line % shape.height, row % shape.width};
}
FEDBENCH_PORTABLE int row_at(const Shape& shape, int image, int y, int x) {
  return (image * shape.height + y) * shape.width + x;
}

/// Calls visit(index in the window, input row) for each input pixel that an output pixel reads.
template <class Visit>
FEDBENCH_PORTABLE void for_each_input(const Window& window, const Shape& input, Pixel out,
                                      Visit visit) {
  for (int i = 0; i < window.height; ++i) {
    const int y = out.y * window.stride - window.pad_height + i;
    if (y < 0 || y >= input.height) continue;
    for (int j = 0; j < window.width; ++j) {
      const int x = out.x * window.stride - window.pad_width + j;
      if (x >= 0 && x < input.width) visit(i * window.width + j, row_at(input, out.image, y, x));
    }
  }
}

/// Calls visit(index in the window, output row) for each output pixel that reads an input pixel.
template <class Visit>
FEDBENCH_PORTABLE void for_each_output(const Window& window, const Shape& output, Pixel in,
                                       Visit visit) {
  const int top = in.y + window.pad_height;
  const int left = in.x + window.pad_width;
  const int last_x = left / window.stride;
  for (int y = top / window.stride; y >= 0 && top - y * window.stride < window.height; --y) {
    if (y >= output.height) continue;
    for (int x = last_x; x >= 0 && left - x * window.stride < window.width; --x) {
      if (x >= output.width) continue;
      visit((top - y * window.stride) * window.width + left - x * window.stride,
            row_at(output, in.image, y, x));
    }
  }
}

/// Writes a channel's mean and variance from the sums of x - origin and of its square. `origin` is
/// the channel's first value, which keeps a large mean from cancelling the variance.
FEDBENCH_PORTABLE void finish_moments(const op::Moments& op, int channel, float origin, double sum,
                                      double sum_of_squares) {
  const double share = 1.0 / op.shape.rows();
  const double shift = sum * share;
  const double variance = sum_of_squares * share - shift * shift;
  op.mean[channel] = static_cast<float>(origin + shift);
  op.variance[channel] = variance < 0 ? 0.0F : static_cast<float>(variance);
}

FEDBENCH_PORTABLE void update_running_statistics(const op::Normalise& op, int channel) {
  const int rows = op.shape.rows();
  if (op.running_mean == nullptr || rows == 1) return;
  const float unbiased =
      op.terms.variance[channel] * (static_cast<float>(rows) / static_cast<float>(rows - 1));
  op.running_mean[channel] += op.momentum * (op.terms.mean[channel] - op.running_mean[channel]);
  op.running_variance[channel] += op.momentum * (unbiased - op.running_variance[channel]);
}

/// The folded weight at `index`. The first `filters` indices also write a bias each.
FEDBENCH_PORTABLE float fold_weight(const op::FoldNorm& op, int index) {
  const op::NormTerms& terms = op.terms;
  const auto scale = [&](int filter) {
    return terms.gamma[filter] / std::sqrt(terms.variance[filter] + terms.epsilon);
  };
  if (index < op.filters) op.bias[index] = terms.beta[index] - terms.mean[index] * scale(index);
  return op.weights[index] * scale(op.depthwise ? index % op.filters : index / op.depth);
}

/// Writes a group's two statistics from the sums of x - origin and of its square, over `count`
/// values.
FEDBENCH_PORTABLE void finish_group(const op::GroupNorm& op, float* statistics, double count,
                                    float origin, double sum, double sum_of_squares) {
  const double shift = sum / count;
  const double variance = sum_of_squares / count - shift * shift;
  statistics[0] = static_cast<float>(origin + shift);
  statistics[1] = static_cast<float>(1 / std::sqrt((variance < 0 ? 0 : variance) + op.epsilon));
}

FEDBENCH_PORTABLE RandomKey dropout_key(const op::Dropout& op) {
  return op.feed->key.with(op.layer).with(op.feed->cursor);
}
FEDBENCH_PORTABLE void drop_out(const op::Dropout& op, RandomKey key, int index) {
  const bool kept =
      op.given_mask != nullptr ? op.given_mask[index] != 0 : key.uniform(index) >= op.rate;
  op.y[index] = kept ? op.x[index] / (1 - op.rate) : 0.0F;
  if (op.mask != nullptr) op.mask[index] = kept ? 1 : 0;
}

/// `value` is in [0, 1].
FEDBENCH_PORTABLE float normalised_pixel(const op::AssembleBatch& op, float value, int channel) {
  return (value - op.mean[channel]) / op.deviation[channel];
}

/// What an op with one channel takes of a colour in [0, 1]. A grey keeps its bits.
FEDBENCH_PORTABLE float luma(const std::array<float, 3>& colour) {
  return colour[1] + 0.299F * (colour[0] - colour[1]) + 0.114F * (colour[2] - colour[1]);
}

/// The mean of the class weights of the batch's images, or 1 if the loss is not weighted.
FEDBENCH_PORTABLE double mean_class_weight(const op::Loss& op) {
  const Feed& feed = *op.feed;
  if (op.dlogits == nullptr || feed.class_weights == nullptr) return 1;
  double sum = 0;
  for (int row = 0; row < op.batch; ++row) {
    sum += feed.class_weights[feed.labels[feed.order[feed.cursor + row]]];
  }
  return sum / op.batch;
}

/// Runs op::Loss on one row of the batch, but returns its term of loss_sum instead of adding it.
FEDBENCH_PORTABLE double row_loss(const op::Loss& op, int row, double mean_weight) {
  const Feed& feed = *op.feed;
  // A binary logit z is treated as the two-class logits (0, z).
  const int implied = op.kind == LossKind::binary ? 1 : 0;
  const int classes = op.outputs + implied;
  const std::int64_t first = std::int64_t{row} * op.outputs - implied;
  const auto logit = [&](int k) { return k < implied ? 0.0 : double{op.logits[first + k]}; };
  double largest = logit(0);
  for (int k = 1; k < classes; ++k) largest = logit(k) > largest ? logit(k) : largest;
  double total = 0;
  for (int k = 0; k < classes; ++k) total += std::exp(logit(k) - largest);
  const auto probability = [&](int k) { return std::exp(logit(k) - largest) / total; };

  if (op.dlogits == nullptr) {
    float* out = feed.probabilities + std::int64_t{feed.cursor + row} * classes;
    for (int k = 0; k < classes; ++k) out[k] = static_cast<float>(probability(k));
    return 0;
  }
  const int label = feed.labels[feed.order[feed.cursor + row]];
  const double weight = feed.class_weights == nullptr ? 1 : feed.class_weights[label] / mean_weight;
  for (int k = implied; k < classes; ++k) {
    op.dlogits[first + k] =
        static_cast<float>(weight * (probability(k) - (k == label ? 1 : 0)) / op.batch);
  }
  return weight * (std::log(total) + (largest - logit(label)));
}

FEDBENCH_PORTABLE void advance(const op::Advance& op) {
  op.feed->cursor += op.batch;
  if (op.clock == nullptr) return;
  op.clock->beta1_power *= op.beta1;
  op.clock->beta2_power *= op.beta2;
}

/// weight -= step * first_moment / (sqrt(second_moment) * correction + epsilon)
struct AdamFactors {
  float gain1;  ///< 1 - beta1
  float gain2;
  float step;
  float correction;
};
FEDBENCH_PORTABLE AdamFactors factors_of(const op::Adam& op) {
  return {static_cast<float>(1 - op.beta1), static_cast<float>(1 - op.beta2),
          op.learning_rate / static_cast<float>(1 - op.clock->beta1_power),
          1 / std::sqrt(static_cast<float>(1 - op.clock->beta2_power))};
}

}  // namespace fedbench
