#include "federation/metrics/binary_metrics.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

namespace fedbench {
namespace {

/// part / (part + rest). It is undefined for a sum of 0, and for a diverged model's counts of -1.
double share_of(std::int64_t part, std::int64_t rest) {
  if (part + rest <= 0) return kUndefined;
  return static_cast<double>(part) / static_cast<double>(part + rest);
}

/// Takes one logarithm of the product of 32 probabilities, which is at least 2^-736 and so fits.
double summed_cross_entropy(std::span<const std::int32_t> labels, std::span<const float> ones) {
  constexpr std::size_t kFactors = 32;
  double sum = 0;
  for (std::size_t first = 0; first < labels.size(); first += kFactors) {
    double product = 1;
    for (std::size_t i = first; i < std::min(first + kFactors, labels.size()); ++i) {
      const std::array classes{1 - ones[i], ones[i]};
      product *= std::max(classes[labels[i]], 0x1p-23F);
    }
    sum -= std::log(product);
  }
  return sum;
}

/// Twice the (positive, negative) pairs that are in the right order, plus the tied pairs. Among
/// equal probabilities, the negatives come first.
std::int64_t ordered_half_pairs(std::span<const std::uint32_t> sorted_keys) {
  std::int64_t half_pairs = 0;
  std::int64_t negatives = 0;
  std::int64_t lower_negatives = 0;
  std::uint32_t level = 0;
  for (const std::uint32_t key : sorted_keys) {
    if (key >> 1 != level) lower_negatives = negatives;
    level = key >> 1;
    half_pairs += (key & 1) * (negatives + lower_negatives);
    negatives += 1 - (key & 1);
  }
  return half_pairs;
}

}  // namespace

double BinaryScore::youden() const { return share_of(tp, fn) + share_of(tn, fp) - 1; }

/// A radix sort, a byte at a time.
void BinaryScorer::sort_keys() {
  std::array<std::array<std::uint32_t, 256>, 4> places{};
  for (const std::uint32_t key : keys_) {
    ++places[0][key & 255];
    ++places[1][key >> 8 & 255];
    ++places[2][key >> 16 & 255];
    ++places[3][key >> 24];
  }
  // The four prefix sums are interleaved: for a few hundred keys they would cost a whole pass.
  std::array<std::uint32_t, 4> before{};
  for (int digit = 0; digit < 256; ++digit) {
#pragma GCC unroll 4
    for (int byte = 0; byte < 4; ++byte) {
      before[byte] += std::exchange(places[byte][digit], before[byte]);
    }
  }
  spare_.resize(keys_.size());
#pragma GCC unroll 4
  for (int byte = 0; byte < 4; ++byte) {
    for (const std::uint32_t key : keys_) spare_[places[byte][key >> 8 * byte & 255]++] = key;
    keys_.swap(spare_);
  }
}

BinaryScore BinaryScorer::measure(std::span<const std::int32_t> labels,
                                  std::span<const float> probabilities, float threshold) {
  const auto n = static_cast<std::int32_t>(labels.size());
  keys_.resize(n);
  std::int32_t positives = 0;
  std::int32_t predicted = 0;
  std::int32_t hits = 0;
  for (std::int32_t i = 0; i < n; ++i) {
    const float probability = probabilities[i];
    if (!(probability >= 0 && probability <= 1)) return {.n = n, .health = Health::diverged};
    keys_[i] = std::bit_cast<std::uint32_t>(probability) << 1 | labels[i];
    const std::int32_t guess = probability > threshold ? 1 : 0;
    positives += labels[i];
    predicted += guess;
    hits += guess & labels[i];
  }
  sort_keys();
  const std::int64_t ordered = ordered_half_pairs(keys_);
  return {.n = n,
          .tp = hits,
          .fp = predicted - hits,
          .tn = n - positives - predicted + hits,
          .fn = positives - hits,
          .auc = share_of(ordered, std::int64_t{2} * positives * (n - positives) - ordered),
          .loss = summed_cross_entropy(labels, probabilities) / n,
          .threshold = threshold};
}

std::vector<Column> binary_metric_columns(std::span<const BinaryScore> scores) {
  using Score = const BinaryScore&;
  std::vector<Column> columns;
  const auto add = [&]<class T>(const char* name, T (*cell)(Score)) {
    std::vector<T> cells(scores.size());
    std::ranges::transform(scores, cells.begin(), cell);
    columns.push_back({name, std::move(cells)});
  };
  add("status", +[](Score s) { return std::string(name_of(s.health)); });
  add("n", +[](Score s) { return s.n; });
  add("tp", +[](Score s) { return std::int64_t{s.tp}; });
  add("fp", +[](Score s) { return std::int64_t{s.fp}; });
  add("tn", +[](Score s) { return std::int64_t{s.tn}; });
  add("fn", +[](Score s) { return std::int64_t{s.fn}; });
  add("accuracy", +[](Score s) { return share_of(s.tp + s.tn, s.fp + s.fn); });
  add("precision", +[](Score s) { return share_of(s.tp, s.fp); });
  add("recall", +[](Score s) { return share_of(s.tp, s.fn); });
  add("specificity", +[](Score s) { return share_of(s.tn, s.fp); });
  add("f1", +[](Score s) { return share_of(2 * s.tp, s.fp + s.fn); });
  add("youden", +[](Score s) { return s.youden(); });
  add("auc", +[](Score s) { return s.auc; });
  add("loss", +[](Score s) { return s.loss; });
  return columns;
}

}  // namespace fedbench
