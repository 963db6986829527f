// What the score reports, from the times of its passes. docs/bench.md defines each figure.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

namespace fedbench::score {

inline constexpr int kPasses = 5;
using PerPass = std::array<double, kPasses>;

struct PartTimes {
  std::string_view name;
  std::string_view unit;
  double work = 0;  ///< The work of one rank in one pass.
  double work_in_a_round = 0;
  bool joint = false;            ///< See Part::joint.
  std::vector<PerPass> seconds;  ///< One entry for each rank.
};

struct Figure {
  double median, least, most;

  [[nodiscard]] double spread() const { return (most - least) / median; }
};

/// The work per second of one rank, at the pace of each pass's slowest rank.
Figure rate_of(const PartTimes& part);
/// Rounds per hour, summed over the ranks.
Figure score_of(std::span<const PartTimes> parts);

struct SlowRank {
  int rank;
  std::string_view part;  ///< The part in which the rank is furthest behind.
  double factor;          ///< Its fastest pass's time / the usual time.
};

/// The slow ranks, in order. Noise slows some passes, and a fault slows all: so a rank is judged by
/// its fastest pass, against the lower quartile of the ranks' median passes.
std::vector<SlowRank> slow_ranks(std::span<const PartTimes> parts);

}  // namespace fedbench::score
