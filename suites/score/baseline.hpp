// Holds the score, and each of its parts, against those of an earlier run.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "suites/score/figures.hpp"

namespace fedbench::score {

struct Baseline {
  double score = 0;
  double tolerance = 0;
  std::optional<double> ranks;                       ///< If empty, as many as this run has.
  std::map<std::string, double, std::less<>> rates;  ///< One rank's, by the part's name.
  std::string machine;  ///< Its device, ranks and copies in words, if the file has them.
};

struct Standing {
  std::string_view name;  ///< A part's, or "score".
  double share;           ///< This run's figure / the baseline's.
  bool met;
};

/// The median score, and then each part that the baseline has. A part is judged over all ranks, and
/// by its fastest pass, as a slow rank is. A joint part is left out if the number of ranks differs,
/// since its work is then another.
std::vector<Standing> hold_against(const Baseline& baseline, std::span<const PartTimes> parts);

}  // namespace fedbench::score
