// The ops that read or move the feed.
#include <algorithm>
#include <cmath>

#include "kernels/reference/evaluate.hpp"
#include "kernels/reference/matrix.hpp"

namespace fedbench::reference {
namespace {

/// The log of each class's probability for one image. A binary logit z is the softmax of (0, z).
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

}  // namespace

void evaluate(const op::Dropout& op) {
  const RandomKey key = op.feed->dropout_key.with(op.layer).with(op.feed->cursor);
  for (int i = 0; i < op.count; ++i) {
    const bool kept = op.given_mask == nullptr ? key.uniform(i) >= op.rate : op.given_mask[i] != 0;
    op.y[i] = kept ? static_cast<float>(op.x[i] / (1.0 - op.rate)) : 0;
    if (op.mask != nullptr) op.mask[i] = kept ? 1 : 0;
  }
}

void evaluate(const op::AssembleBatch& op) {
  const Feed& feed = *op.feed;
  const std::int64_t pixels = std::int64_t{op.size} * op.size;
  Matrix y(op.batch * pixels, 3);
  y.for_each([&](auto row, auto channel) {
    const std::int64_t pixel = feed.order[feed.cursor + row / pixels] * pixels + row % pixels;
    const double value = feed.pixels[feed.pixel_channels == 1 ? pixel : 3 * pixel + channel];
    y(row, channel) = (value / 255 - op.mean.at(channel)) / op.deviation.at(channel);
  });
  y.store(op.element, op.y);
}

void evaluate(const op::Loss& op) {
  Feed& feed = *op.feed;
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
    const int label = feed.labels[feed.order[feed.cursor + row]];
    feed.loss_sum -= logs.at(label);
    for (int output = 0; output < op.outputs; ++output) {
      const int c = op.kind == LossKind::binary ? 1 : output;
      op.dlogits[row * op.outputs + output] =
          static_cast<float>((std::exp(logs[c]) - (c == label ? 1 : 0)) / op.batch);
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
