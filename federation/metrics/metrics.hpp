// How well predicted probabilities match labels. The definitions are scikit-learn's.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "federation/metrics/health.hpp"
#include "record/table.hpp"

namespace fedbench {

inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

struct Predictions {
  std::span<const std::int32_t> labels;  ///< [n]
  std::span<const float> probabilities;  ///< [n, classes]
  int classes = 2;
};

/// A ratio whose denominator is 0 is undefined. An average over classes counts it as 0.
struct Scores {
  double precision = kUndefined;
  double recall = kUndefined;
  double f1 = kUndefined;
};

/// With two classes, class 1 is positive and is predicted at p > 0.5. With more, the likeliest
/// class is predicted, the four counts are -1, and the rates are macro averages of one class
/// against the rest.
struct Metrics {
  bool diverged = false;  ///< A probability was not finite. Only `n` is then defined.
  std::int64_t n = 0;
  std::int64_t tp = -1;
  std::int64_t fp = -1;
  std::int64_t tn = -1;
  std::int64_t fn = -1;
  double accuracy = kUndefined;
  double balanced_accuracy = kUndefined;  ///< The mean recall of the classes that occur.
  double precision = kUndefined;
  double recall = kUndefined;
  double specificity = kUndefined;
  double f1 = kUndefined;
  double youden = kUndefined;
  double auc = kUndefined;
  double loss = kUndefined;           ///< Mean cross-entropy, with probabilities of at least 2^-23.
  double balanced_loss = kUndefined;  ///< The mean of that loss over the classes that occur.
  double commonest_share = kUndefined;  ///< The accuracy of always naming the commonest class.
  Scores weighted;                      ///< Averaged over the classes by their numbers of samples.
  std::vector<Scores> per_class;
};

/// Sorts the samples once, so that each bootstrap resample is evaluated in linear time.
class Scorer {
 public:
  /// What `predictions` points to must outlive the scorer.
  explicit Scorer(const Predictions& predictions);
  /// The metrics with sample i counted `copies[i]` times.
  [[nodiscard]] Metrics measure(std::span<const std::int32_t> copies) const;

 private:
  [[nodiscard]] float probability(std::size_t sample, int label) const;
  [[nodiscard]] double auc(int label, std::span<const std::int32_t> copies) const;
  [[nodiscard]] double mean_auc(std::span<const std::int32_t> copies) const;
  /// Of two classes, only the positive one needs a ranking.
  [[nodiscard]] int first_ranked() const { return predictions_.classes == 2 ? 1 : 0; }

  Predictions predictions_;
  bool diverged_;
  std::vector<std::int32_t> predicted_;
  std::vector<double> losses_;
  /// Each class's samples, by rising probability.
  std::vector<std::vector<std::int32_t>> ranking_;
};

Metrics measure(const Predictions& predictions);
/// Whether several samples are all given the same class.
bool predicts_one_class(const Metrics& metrics);

/// status, n, tp, fp, tn, fn, accuracy, precision, recall, specificity, f1, youden, auc, loss,
/// weighted_precision, weighted_recall, weighted_f1, and precision_K, recall_K, f1_K for class K.
/// `health` says why a model has no finite probabilities.
Row metric_columns(const Metrics& metrics, Health health = Health::ok);

}  // namespace fedbench
