#include "suites/score/figures.hpp"

#include <algorithm>
#include <cstddef>

namespace fedbench::score {
namespace {

constexpr double kSlowFactor = 1.2;

Figure figure_of(PerPass values) {
  std::ranges::sort(values);
  return {values[kPasses / 2], values.front(), values.back()};
}

double rate_in(const PartTimes& part, int pass) {
  double slowest = 0;
  for (const PerPass& own : part.seconds) slowest = std::max(slowest, own.at(pass));
  return part.work / slowest;
}

double usual_seconds(const PartTimes& part) {
  std::vector<double> medians;
  medians.reserve(part.seconds.size());
  for (const PerPass& own : part.seconds) medians.push_back(figure_of(own).median);
  std::ranges::sort(medians);
  return medians[(medians.size() - 1) / 4];
}

}  // namespace

Figure rate_of(const PartTimes& part) {
  PerPass rates{};
  for (int pass = 0; pass < kPasses; ++pass) rates.at(pass) = rate_in(part, pass);
  return figure_of(rates);
}

Figure score_of(std::span<const PartTimes> parts) {
  const auto ranks = static_cast<double>(parts.front().seconds.size());
  PerPass scores{};
  for (int pass = 0; pass < kPasses; ++pass) {
    double seconds = 0;
    for (const PartTimes& part : parts) seconds += part.work_in_a_round / rate_in(part, pass);
    scores.at(pass) = ranks * 3600 / seconds;
  }
  return figure_of(scores);
}

std::vector<SlowRank> slow_ranks(std::span<const PartTimes> parts) {
  std::vector<SlowRank> ranks(parts.front().seconds.size());
  for (const PartTimes& part : parts) {
    if (part.joint) continue;
    const double usual = usual_seconds(part);
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      const double factor = std::ranges::min(part.seconds[rank]) / usual;
      if (factor > ranks[rank].factor) ranks[rank] = {rank, part.name, factor};
    }
  }
  std::erase_if(ranks, [](const SlowRank& rank) { return rank.factor <= kSlowFactor; });
  return ranks;
}

}  // namespace fedbench::score
