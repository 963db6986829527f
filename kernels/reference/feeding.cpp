// The ops that read or advance the Feed.
#include <algorithm>
#include <cmath>
#include <complex>

#include "kernels/reference/evaluate.hpp"
#include "kernels/reference/matrix.hpp"

namespace fedbench::reference {
namespace {

/// One image's log-probability of each class. A binary logit z stands for the logits (0, z).
std::vector<double> log_probabilities(const op::Loss& op, std::int64_t row) {
  const float* logits = op.logits + row * op.outputs;
  std::vector<double> scores(logits, logits + op.outputs);
  if (op.kind == LossKind::binary) scores = {0, logits[0]};
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (const double score : scores) total += std::exp(score - largest);
  for (double& score : scores) score -= largest + std::log(total);
  return scores;
}

/// The value in [0, 1] at a pixel of one channel of an augmented image. `source(x, y)` is a byte.
double augmented_value(const AugmentationDraw& draw, int size, int x, int y, const auto& source) {
  if (draw.flipped) x = size - 1 - x;
  x += draw.crop_x;
  y += draw.crop_y;
  if (draw.reflect) {
    x = size - 1 - std::abs(size - 1 - std::abs(x));
    y = size - 1 - std::abs(size - 1 - std::abs(y));
  }
  if (std::min(x, y) < 0 || std::max(x, y) >= size) return 0;

  using Point = std::complex<double>;
  const double centre = (size - 1) / 2.0;
  const double stretch = std::sqrt(draw.aspect);
  const Point point =
      std::polar(draw.zoom, draw.angle) * Point((x - centre) * stretch, (y - centre) / stretch) +
      Point(centre + size * draw.shift_x, centre + size * draw.shift_y);
  double value = 0;
  for (const double row : {std::floor(point.imag()), std::floor(point.imag()) + 1}) {
    for (const double column : {std::floor(point.real()), std::floor(point.real()) + 1}) {
      value += (1 - std::abs(row - point.imag())) * (1 - std::abs(column - point.real())) *
               source(std::clamp(static_cast<int>(column), 0, size - 1),
                      std::clamp(static_cast<int>(row), 0, size - 1));
    }
  }
  return std::clamp(0.5 + draw.contrast * (value / 255 - 0.5) + draw.brightness, 0.0, 1.0);
}

}  // namespace

void evaluate(const op::Dropout& op) {
  const RandomKey key = op.feed->key.with(op.layer).with(op.feed->cursor);
  for (int i = 0; i < op.count; ++i) {
    const bool kept = op.given_mask == nullptr ? key.uniform(i) >= op.rate : op.given_mask[i] != 0;
    op.y[i] = kept ? static_cast<float>(op.x[i] / (1.0 - op.rate)) : 0;
    if (op.mask != nullptr) op.mask[i] = kept ? 1 : 0;
  }
}

void evaluate(const op::AssembleBatch& op) {
  const Feed& feed = *op.feed;
  const std::int64_t pixels = std::int64_t{op.size} * op.size;
  constexpr std::array kLuma{0.299, 0.587, 0.114};
  Matrix y(op.batch * pixels, op.channels);
  for (int image = 0; image < op.batch; ++image) {
    const AugmentationDraw draw = op.draw(image);
    const std::int64_t first = feed.order[feed.cursor + image] * pixels;
    for (int channel = 0; channel < 3; ++channel) {
      const auto source = [&](int column, std::int64_t row) {
        const std::int64_t pixel = first + row * op.size + column;
        return feed.pixels[feed.pixel_channels == 1 ? pixel : 3 * pixel + channel];
      };
      for (int pixel = 0; pixel < pixels; ++pixel) {
        const double value =
            augmented_value(draw, op.size, pixel % op.size, pixel / op.size, source);
        const int target = channel % op.channels;
        y(image * pixels + pixel, target) += (op.channels == 1 ? kLuma.at(channel) : 1) *
                                             (value - op.mean.at(target)) / op.deviation.at(target);
      }
    }
  }
  y.store(op.element, op.y);
}

void evaluate(const op::AssembleRows& op) {
  const Feed& feed = *op.feed;
  for (std::int64_t i = 0; i < std::int64_t{op.batch} * op.width; ++i) {
    op.y[i] =
        feed.rows[std::int64_t{feed.order[feed.cursor + i / op.width]} * op.width + i % op.width];
  }
}

void evaluate(const op::Loss& op) {
  Feed& feed = *op.feed;
  const auto label_of = [&](std::int64_t row) {
    return feed.labels[feed.order[feed.cursor + row]];
  };
  const auto weight_of = [&](std::int64_t row) -> double {
    return feed.class_weights == nullptr ? 1 : feed.class_weights[label_of(row)];
  };
  double total_weight = 0;
  for (std::int64_t row = 0; row < op.batch; ++row) total_weight += weight_of(row);
  for (std::int64_t row = 0; row < op.batch; ++row) {
    const std::vector<double> logs = log_probabilities(op, row);
    const auto classes = static_cast<int>(logs.size());
    if (op.dlogits == nullptr) {
      for (int c = 0; c < classes; ++c) {
        feed.probabilities[(feed.cursor + row) * classes + c] =
            static_cast<float>(std::exp(logs[c]));
      }
      continue;
    }
    const int label = label_of(row);
    const double share = weight_of(row) / total_weight;
    feed.loss_sum -= op.batch * share * logs.at(label);
    for (int output = 0; output < op.outputs; ++output) {
      const int c = op.kind == LossKind::binary ? 1 : output;
      op.dlogits[row * op.outputs + output] =
          static_cast<float>(share * (std::exp(logs[c]) - (c == label ? 1 : 0)));
    }
  }
}

void evaluate(const op::Advance& op) {
  op.feed->cursor += op.batch;
  if (op.clock == nullptr) return;
  op.clock->beta1_power *= op.beta1;
  op.clock->beta2_power *= op.beta2;
}

}  // namespace fedbench::reference
