#include "federation/metrics/metrics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace fedbench {
namespace {

/// The counts of one class against the rest.
struct Counts {
  std::int64_t hits = 0;
  std::int64_t actual = 0;
  std::int64_t predicted = 0;
};

double ratio(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? kUndefined : static_cast<double>(part) / static_cast<double>(whole);
}

Scores scores_of(const Counts& counts) {
  return {ratio(counts.hits, counts.predicted), ratio(counts.hits, counts.actual),
          ratio(2 * counts.hits, counts.actual + counts.predicted)};
}

std::int64_t true_negatives(const Counts& counts, std::int64_t n) {
  return n - counts.actual - counts.predicted + counts.hits;
}

/// The mean of `value(counts)` over the classes, weighted by `weight(counts)`.
template <class Weight, class Value>
double class_average(const std::vector<Counts>& classes, Weight weight, Value value) {
  double sum = 0;
  double total = 0;
  for (const Counts& counts : classes) {
    const auto share = static_cast<double>(weight(counts));
    const double term = value(counts);
    if (!std::isnan(term)) sum += share * term;
    total += share;
  }
  return total == 0 ? kUndefined : sum / total;
}

template <class Weight>
Scores average_scores(const std::vector<Counts>& classes, Weight weight) {
  const auto average = [&](double Scores::* score) {
    return class_average(classes, weight, [score](const Counts& c) { return scores_of(c).*score; });
  };
  return {average(&Scores::precision), average(&Scores::recall), average(&Scores::f1)};
}

void add_rates(Metrics& metrics, const std::vector<Counts>& classes) {
  const auto specificity = [n = metrics.n](const Counts& counts) {
    return ratio(true_negatives(counts, n), n - counts.actual);
  };
  Scores scores;
  if (classes.size() == 2) {
    const Counts& positive = classes[1];
    metrics.tp = positive.hits;
    metrics.fp = positive.predicted - positive.hits;
    metrics.fn = positive.actual - positive.hits;
    metrics.tn = true_negatives(positive, metrics.n);
    metrics.specificity = specificity(positive);
    scores = scores_of(positive);
  } else {
    const auto occurs = [](const Counts& counts) { return counts.actual + counts.predicted > 0; };
    metrics.specificity = class_average(classes, occurs, specificity);
    scores = average_scores(classes, occurs);
  }
  metrics.precision = scores.precision;
  metrics.recall = scores.recall;
  metrics.f1 = scores.f1;
  metrics.youden = metrics.recall + metrics.specificity - 1;
  metrics.weighted = average_scores(classes, [](const Counts& counts) { return counts.actual; });
  metrics.balanced_accuracy =
      average_scores(classes, [](const Counts& counts) { return counts.actual > 0; }).recall;
  std::ranges::transform(classes, metrics.per_class.begin(), scores_of);
}

void check(const Predictions& predictions) {
  const auto known = [&](std::int32_t label) { return label >= 0 && label < predictions.classes; };
  if (predictions.classes < 2 || !std::ranges::all_of(predictions.labels, known) ||
      predictions.probabilities.size() != predictions.labels.size() * predictions.classes) {
    throw std::invalid_argument(fmt::format("{} labels and {} probabilities do not fit {} classes",
                                            predictions.labels.size(),
                                            predictions.probabilities.size(), predictions.classes));
  }
}

}  // namespace

Scorer::Scorer(const Predictions& predictions)
    : predictions_(predictions),
      diverged_(!std::ranges::all_of(predictions.probabilities,
                                     [](float value) { return std::isfinite(value); })) {
  check(predictions);
  if (diverged_) return;
  const std::size_t count = predictions.labels.size();
  const int classes = predictions.classes;
  for (std::size_t sample = 0; sample < count; ++sample) {
    const auto row = predictions.probabilities.subspan(sample * classes, classes);
    const auto likeliest = static_cast<std::int32_t>(std::ranges::max_element(row) - row.begin());
    predicted_.push_back(classes == 2 ? static_cast<std::int32_t>(row[1] > 0.5F) : likeliest);
    losses_.push_back(-std::log(std::max<double>(row[predictions.labels[sample]], 0x1p-23)));
  }
  ranking_.resize(classes);
  for (int label = first_ranked(); label < classes; ++label) {
    std::vector<std::int32_t>& order = ranking_[label];
    order.resize(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::int32_t sample) { return probability(sample, label); });
  }
}

float Scorer::probability(std::size_t sample, int label) const {
  return predictions_.probabilities[sample * predictions_.classes + label];
}

/// The share of (positive, negative) pairs that are in the right order, with a tie as half of one.
double Scorer::auc(int label, std::span<const std::int32_t> copies) const {
  const std::vector<std::int32_t>& order = ranking_[label];
  std::int64_t positives = 0;
  std::int64_t negatives = 0;
  std::int64_t half_pairs = 0;
  for (std::size_t next = 0; next < order.size();) {
    const float level = probability(order[next], label);
    std::int64_t tied_positives = 0;
    std::int64_t tied_negatives = 0;
    for (; next < order.size() && probability(order[next], label) == level; ++next) {
      const std::int32_t sample = order[next];
      (predictions_.labels[sample] == label ? tied_positives : tied_negatives) += copies[sample];
    }
    half_pairs += tied_positives * (2 * negatives + tied_negatives);
    positives += tied_positives;
    negatives += tied_negatives;
  }
  return ratio(half_pairs, 2 * positives * negatives);
}

double Scorer::mean_auc(std::span<const std::int32_t> copies) const {
  double sum = 0;
  int defined = 0;
  for (int label = first_ranked(); label < predictions_.classes; ++label) {
    const double area = auc(label, copies);
    if (std::isnan(area)) continue;
    sum += area;
    ++defined;
  }
  return defined == 0 ? kUndefined : sum / defined;
}

Metrics Scorer::measure(std::span<const std::int32_t> copies) const {
  Metrics metrics{.diverged = diverged_,
                  .n = std::accumulate(copies.begin(), copies.end(), std::int64_t{0}),
                  .per_class = std::vector<Scores>(predictions_.classes)};
  if (diverged_) return metrics;

  std::vector<Counts> classes(predictions_.classes);
  std::int64_t correct = 0;
  double loss = 0;
  for (std::size_t sample = 0; sample < copies.size(); ++sample) {
    const std::int32_t label = predictions_.labels[sample];
    const std::int32_t hits = label == predicted_[sample] ? copies[sample] : 0;
    classes[label].actual += copies[sample];
    classes[label].hits += hits;
    classes[predicted_[sample]].predicted += copies[sample];
    correct += hits;
    loss += copies[sample] * losses_[sample];
  }
  add_rates(metrics, classes);
  metrics.accuracy = ratio(correct, metrics.n);
  metrics.commonest_share = ratio(std::ranges::max(classes, {}, &Counts::actual).actual, metrics.n);
  metrics.auc = mean_auc(copies);
  if (metrics.n > 0) metrics.loss = loss / static_cast<double>(metrics.n);
  if (metrics.n > 0) {
    double sum_of_means = 0;
    for (std::size_t sample = 0; sample < copies.size(); ++sample) {
      if (copies[sample] == 0) continue;
      sum_of_means +=
          ratio(copies[sample], classes[predictions_.labels[sample]].actual) * losses_[sample];
    }
    const auto absent = std::ranges::count(classes, 0, &Counts::actual);
    metrics.balanced_loss = sum_of_means / static_cast<double>(std::ssize(classes) - absent);
  }
  return metrics;
}

Metrics measure(const Predictions& predictions) {
  return Scorer(predictions).measure(std::vector<std::int32_t>(predictions.labels.size(), 1));
}

/// A class has a precision only if it is predicted.
bool predicts_one_class(const Metrics& metrics) {
  const auto predicted = [](const Scores& scores) { return !std::isnan(scores.precision); };
  return metrics.n > 1 && std::ranges::count_if(metrics.per_class, predicted) == 1;
}

Row metric_columns(const Metrics& metrics, Health health) {
  Row row{{"status", !metrics.diverged            ? "ok"
                     : health == Health::overflow ? "overflow"
                                                  : "diverged"},
          {"n", metrics.n},
          {"tp", metrics.tp},
          {"fp", metrics.fp},
          {"tn", metrics.tn},
          {"fn", metrics.fn},
          {"accuracy", metrics.accuracy},
          {"precision", metrics.precision},
          {"recall", metrics.recall},
          {"specificity", metrics.specificity},
          {"f1", metrics.f1},
          {"youden", metrics.youden},
          {"auc", metrics.auc},
          {"loss", metrics.loss},
          {"weighted_precision", metrics.weighted.precision},
          {"weighted_recall", metrics.weighted.recall},
          {"weighted_f1", metrics.weighted.f1}};
  for (std::size_t label = 0; label < metrics.per_class.size(); ++label) {
    const Scores& scores = metrics.per_class[label];
    row.emplace_back(fmt::format("precision_{}", label), scores.precision);
    row.emplace_back(fmt::format("recall_{}", label), scores.recall);
    row.emplace_back(fmt::format("f1_{}", label), scores.f1);
  }
  return row;
}

}  // namespace fedbench
