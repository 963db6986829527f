#include "suites/surveillance/tep.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace fedbench::surveillance {
namespace {

class MinMax {
 public:
  /// Widens the range to hold `value`, unless that is NaN.
  void include(double value) {
    least_ = std::fmin(least_, value);
    most_ = std::fmax(most_, value);
  }
  /// The value's position in the range, from 0 to 1. NaN stays NaN.
  [[nodiscard]] double scaled(double value) const {
    return (value - least_) / (most_ > least_ ? most_ - least_ : 1);
  }

 private:
  double least_ = std::numeric_limits<double>::quiet_NaN();
  double most_ = least_;
};

}  // namespace

TepScores tep_scores(std::span<const Contender> contenders, double gamma) {
  MinMax errors;
  MinMax cost;
  MinMax minutes;
  MinMax waste;
  for (const Contender& contender : contenders) {
    for (const double youden : contender.youden) errors.include(1 - youden);
    cost.include(contender.burden.cost);
    minutes.include(contender.burden.minutes);
    waste.include(contender.burden.waste);
  }
  TepScores scores;
  for (const Contender& contender : contenders) {
    const Burden& own = contender.burden;
    const double burden =
        cost.scaled(own.cost) + minutes.scaled(own.minutes) + waste.scaled(own.waste);
    std::vector<double>& steps = scores.emplace_back();
    for (const double youden : contender.youden) {
      steps.push_back(gamma * errors.scaled(1 - youden) + (1 - gamma) * burden);
    }
  }
  return scores;
}

std::optional<std::size_t> best_contender(std::span<const Contender> contenders,
                                          const TepScores& scores, std::size_t step) {
  const auto sort_key = [&](std::size_t index) {
    return std::pair(scores[index][step], -contenders[index].youden[step]);
  };
  std::optional<std::size_t> best;
  for (std::size_t index = 0; index < contenders.size(); ++index) {
    if (!contenders[index].may_win || std::isnan(scores[index][step])) continue;
    if (!best || sort_key(index) < sort_key(*best)) best = index;
  }
  return best;
}

std::optional<std::size_t> stays_ahead_from(std::span<const double> own,
                                            std::span<const double> rival) {
  std::optional<std::size_t> first;
  for (std::size_t step = own.size(); step > 0 && own[step - 1] < rival[step - 1]; --step) {
    first = step - 1;
  }
  return first;
}

}  // namespace fedbench::surveillance
