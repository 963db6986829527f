#include "federation/ensemble/ensemble.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "kernels/devices/devices.hpp"

namespace fedbench {
namespace {

using Votes = std::vector<std::pair<std::string, double>>;

Ensemble ensemble_of(const Votes& votes) {
  Ensemble ensemble;
  for (const auto& [id, weight] : votes) ensemble.push_back({{id}, weight});
  return ensemble;
}

Votes votes_of(const Ensemble& ensemble) {
  Votes votes;
  for (const auto& [member, weight] : ensemble) votes.emplace_back(member.id, weight);
  return votes;
}

TEST(Ensemble, EachPartHasAnEqualSayWhateverItsSize) {
  const std::vector parts{ensemble_of({{"a", 1}}), Ensemble{},
                          ensemble_of({{"b", 0.5}, {"a", 0.25}, {"c", 0.25}})};
  EXPECT_EQ(votes_of(mix(parts)), (Votes{{"a", 0.625}, {"b", 0.25}, {"c", 0.125}}));
}

TEST(Ensemble, TrimmingKeepsTheLowestLossesEquallyWeighted) {
  const Ensemble all = ensemble_of({{"a", 0.5}, {"b", 0.25}, {"c", 0.125}, {"d", 0.125}});
  const std::vector losses{0.7, 0.3, 0.3, 0.1};
  EXPECT_EQ(votes_of(trim(all, losses, 2)), (Votes{{"b", 0.5}, {"d", 0.5}}));
  EXPECT_EQ(votes_of(trim(all, losses, 9)),
            (Votes{{"a", 0.25}, {"b", 0.25}, {"c", 0.25}, {"d", 0.25}}));
  EXPECT_EQ(votes_of(trim(all, losses, 0)), votes_of(all));
}

TEST(Ensemble, TrimmingDropsMembersThatDiverged) {
  const Ensemble all = ensemble_of({{"a", 0.5}, {"b", 0.375}, {"c", 0.125}});
  const std::vector losses{std::numeric_limits<double>::quiet_NaN(), 0.3, 0.2};
  EXPECT_EQ(votes_of(trim(all, losses, 0)), (Votes{{"b", 0.75}, {"c", 0.25}}));
  EXPECT_EQ(votes_of(trim(all, losses, 1)), (Votes{{"c", 1}}));
}

TEST(Ensemble, AVoteIsTheWeightedMeanProbability) {
  const ChosenDevice cpu = choose_device("cpu");
  const std::vector<float> probabilities{1, 0, 0.5, 0.5, /* b: */ 0, 1, 0.25, 0.75};
  EXPECT_THAT(
      vote(ensemble_of({{"a", 0.75}, {"b", 0.25}}), probabilities, *cpu.device->open_stream()),
      testing::ElementsAre(0.75, 0.25, 0.4375, 0.5625));
}

}  // namespace
}  // namespace fedbench
