#include "suites/surveillance/tep.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace fedbench::surveillance {
namespace {

TEST(Tep, PassesOverADivergedStepAndABaseline) {
  const std::vector<Contender> contenders{{"pcr", {300, 15, 30}, {0.8, 0.8, 0.8}},
                                          {"central", {60, 15, 0}, {1, 1, 1}, false},
                                          {"fedavg", {60, 15, 0}, {0.9, std::nan(""), 0.5}}};
  const TepScores scores = tep_scores(contenders, 0.5);
  EXPECT_DOUBLE_EQ(scores[0][0], 0.5 * 0.4 + 0.5 * 2);  // All cost the same, which counts 0.
  EXPECT_DOUBLE_EQ(scores[2][2], 0.5);
  EXPECT_EQ(best_contender(contenders, scores, 0), 2);
  EXPECT_EQ(best_contender(contenders, scores, 1), 0);
  EXPECT_EQ(stays_ahead_from(scores[2], scores[0]), 2);
}

TEST(Tep, ALeadMustLastAndATieIsNone) {
  const std::vector rival{2.0, 2.0, 2.0, 2.0};
  EXPECT_EQ(stays_ahead_from(std::vector{1.0, 1.0, 1.0, 1.0}, rival), 0);
  EXPECT_EQ(stays_ahead_from(std::vector{1.0, 2.0, 1.0, 1.0}, rival), 2);
  EXPECT_EQ(stays_ahead_from(std::vector{1.0, 1.0, 1.0, 3.0}, rival), std::nullopt);
}

}  // namespace
}  // namespace fedbench::surveillance
