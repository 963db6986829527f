#include <gtest/gtest.h>

#include "suites/score/baseline.hpp"

namespace fedbench::score {
namespace {

constexpr PerPass kOneSecond{1, 1, 1, 1, 1};

/// The collective is a hundredth of the round, so it hardly moves the score.
std::vector<PartTimes> made_up_parts(int ranks, const PerPass& collective, double cnn_work = 1) {
  return {{"cnn", "", cnn_work, 99, false, std::vector(ranks, kOneSecond)},
          {"collective", "", 1, 1, true, std::vector(ranks, collective)}};
}

Baseline accepted_on_two_ranks() {
  return {.score = score_of(made_up_parts(2, kOneSecond)).median,
          .tolerance = 0.1,
          .ranks = 2,
          .rates = {{"cnn", 1}, {"collective", 1}}};
}

std::string verdicts(const Baseline& baseline, const std::vector<PartTimes>& parts) {
  std::string text;
  for (const Standing& each : hold_against(baseline, parts))
    text += (each.met ? " +" : " -") + std::string(each.name);
  return text;
}

TEST(ScoreBaseline, ANetworkFiveTimesSlowerFailsThoughTheScoreHolds) {
  const auto parts = made_up_parts(2, {5, 5, 5, 5, 5});
  Baseline baseline = accepted_on_two_ranks();
  EXPECT_EQ(verdicts(baseline, parts), " +score +cnn -collective");
  EXPECT_DOUBLE_EQ(hold_against(baseline, parts).back().share, 0.2);
  baseline.rates.clear();
  EXPECT_EQ(verdicts(baseline, parts), " +score");
}

TEST(ScoreBaseline, APartIsJudgedByItsFastestPassAndTheTolerance) {
  const Baseline baseline = accepted_on_two_ranks();
  EXPECT_EQ(verdicts(baseline, made_up_parts(2, {3, 3, 1.11, 3, 3})), " +score +cnn +collective");
  EXPECT_EQ(verdicts(baseline, made_up_parts(2, {3, 3, 1.12, 3, 3})), " +score +cnn -collective");
}

TEST(ScoreBaseline, OnOtherRanksThePartsAreOfTheWholeMachineAndTheCollectiveIsLeftOut) {
  const Baseline baseline = accepted_on_two_ranks();
  EXPECT_EQ(verdicts(baseline, made_up_parts(4, {5, 5, 5, 5, 5}, 0.5)), " +score +cnn");
  EXPECT_EQ(verdicts(baseline, made_up_parts(1, kOneSecond)), " -score -cnn");
}

}  // namespace
}  // namespace fedbench::score
