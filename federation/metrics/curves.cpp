#include "federation/metrics/curves.hpp"

#include <array>

#include "federation/metrics/statistics.hpp"

namespace fedbench {

double sensitivity_at(const Predictions& predictions, double specificity) {
  const auto& [labels, probabilities, classes] = predictions;
  std::vector<double> by_class;
  for (int label = classes == 2 ? 1 : 0; label < classes; ++label) {
    std::vector<float> positives;
    std::vector<float> negatives;
    for (std::size_t sample = 0; sample < labels.size(); ++sample) {
      (labels[sample] == label ? positives : negatives)
          .push_back(probabilities[sample * classes + label]);
    }
    if (positives.empty() || negatives.empty()) continue;
    // The threshold lies just above the highest negative that must be called negative.
    const auto needed = static_cast<std::ptrdiff_t>(
        std::ceil(specificity * static_cast<double>(negatives.size()) - 1e-9));
    const auto highest = negatives.begin() + std::max<std::ptrdiff_t>(needed, 1) - 1;
    std::ranges::nth_element(negatives, highest);
    const auto found =
        std::ranges::count_if(positives, [&](float value) { return value > *highest; });
    by_class.push_back(static_cast<double>(found) / static_cast<double>(positives.size()));
  }
  return by_class.empty() ? kUndefined : mean_of(by_class);
}

double calibration_error(const Predictions& predictions) {
  const auto& [labels, probabilities, classes] = predictions;
  std::array<double, 10> excess{};  // Each bin's sum of confidence - outcome.
  for (std::size_t sample = 0; sample < labels.size(); ++sample) {
    const auto row = probabilities.subspan(sample * classes, classes);
    const auto label = classes == 2 ? 1 : std::ranges::max_element(row) - row.begin();
    const double confidence = row[label];
    // A bin includes its upper edge.
    excess.at(std::max(static_cast<int>(std::ceil(confidence * 10)) - 1, 0)) +=
        confidence - (labels[sample] == label ? 1 : 0);
  }
  double sum = 0;
  for (const double gap : excess) sum += std::abs(gap);
  return sum / static_cast<double>(labels.size());
}

}  // namespace fedbench
