#include "suites/score/baseline.hpp"

namespace fedbench::score {

std::vector<Standing> hold_against(const Baseline& baseline, std::span<const PartTimes> parts) {
  std::vector<Standing> standings;
  const auto hold = [&](std::string_view name, double ours, double theirs) {
    standings.push_back({name, ours / theirs, ours >= (1 - baseline.tolerance) * theirs});
  };
  hold("score", score_of(parts).median, baseline.score);
  const auto ranks = static_cast<double>(parts.front().seconds.size());
  const double their_ranks = baseline.ranks.value_or(ranks);
  for (const PartTimes& part : parts) {
    const auto rate = baseline.rates.find(part.name);
    if (rate == baseline.rates.end() || (part.joint && their_ranks != ranks)) continue;
    hold(part.name, ranks * rate_of(part).most, their_ranks * rate->second);
  }
  return standings;
}

}  // namespace fedbench::score
