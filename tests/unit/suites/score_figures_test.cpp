#include "suites/score/figures.hpp"

#include <gtest/gtest.h>

#include "kernels/random.hpp"

namespace fedbench::score {
namespace {

std::vector<int> named(std::vector<PerPass> seconds, bool joint = false) {
  const std::vector<PartTimes> parts{{.joint = joint, .seconds = std::move(seconds)}};
  std::vector<int> ranks;
  for (const SlowRank& slow : slow_ranks(parts)) ranks.push_back(slow.rank);
  return ranks;
}

constexpr PerPass kUsual{1, 1.02, 0.98, 1.01, 0.99};
constexpr PerPass kSlow{1.3, 1.4, 1.3, 1.35, 1.3};

TEST(SlowRanks, AreNamedEvenIfMostAreSlow) {
  EXPECT_EQ(named({kUsual, kSlow}), std::vector{1});
  EXPECT_EQ(named({kSlow, kSlow, kUsual, kSlow}), (std::vector{0, 1, 3}));
}

TEST(SlowRanks, AreNotMadeByNoiseOrByOneFastRankOrPass) {
  EXPECT_TRUE(named({kSlow}).empty());
  EXPECT_TRUE(named({kUsual, {3, 5, 1.1, 2, 9}}).empty());
  EXPECT_TRUE(named({kUsual, {0.5, 0.5, 1, 1, 1}}).empty());
  EXPECT_TRUE(named({kSlow, kSlow, kSlow, kSlow, kUsual}).empty());
}

TEST(SlowRanks, AreNotJudgedByAPartThatAllDoTogether) {
  EXPECT_TRUE(named({kUsual, kSlow}, true).empty());
}

TEST(SlowRanks, OneIsFoundAmongHundredsOfNoisyOnes) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const RandomKey key{seed};
    const auto faulty = static_cast<int>(key.below(512, 0));
    std::vector<PerPass> seconds(512);
    for (int rank = 0; rank < std::ssize(seconds); ++rank) {
      for (int pass = 0; pass < kPasses; ++pass) {
        const bool disturbed = key.with("spell").with(rank).uniform(pass) < 0.1;
        seconds[rank].at(pass) = (1 + 0.1 * key.with(rank).uniform(pass)) * (disturbed ? 3 : 1) *
                                 (rank == faulty ? 1.35 : 1);
      }
    }
    EXPECT_EQ(named(seconds), std::vector{faulty}) << seed;
  }
}

}  // namespace
}  // namespace fedbench::score
