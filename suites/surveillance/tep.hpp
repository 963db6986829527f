// Testing Evaluation for Pandemics, the paper's Formula 2. The lowest score is the best.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fedbench::surveillance {

/// The time, cost and waste of testing one patient once.
struct Burden {
  double minutes = 0;
  double cost = 0;
  double waste = 0;
};

struct Contender {
  std::string name;
  Burden burden;
  std::vector<double> youden;  ///< Youden's index at each step; NaN where it is not known.
  bool may_win = true;         ///< False for a baseline.
};

using TepScores = std::vector<std::vector<double>>;  ///< [contenders, steps]

/// Each dimension is scaled from its least value (0) to its greatest (1) over all contenders and
/// steps. One in which all are alike counts 0.
TepScores tep_scores(std::span<const Contender> contenders, double gamma);

/// The best contender that may win. A tie goes to the higher Youden's index, then to the first.
std::optional<std::size_t> best_contender(std::span<const Contender> contenders,
                                          const TepScores& scores, std::size_t step);

/// The first step from which `own` is below `rival` to the end.
std::optional<std::size_t> stays_ahead_from(std::span<const double> own,
                                            std::span<const double> rival);

}  // namespace fedbench::surveillance
