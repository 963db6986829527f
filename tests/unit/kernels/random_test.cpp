#include "kernels/random.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

namespace fedbench {
namespace {

// The three Philox4x32-10 vectors that Salmon et al. publish with Random123.
TEST(Philox, GivesThePublishedAnswers) {
  EXPECT_EQ(philox(0, 0, 0), (RandomWords{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox(~0ULL, ~0ULL, ~0ULL),
            (RandomWords{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e),
            (RandomWords{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(RandomKey, EveryPathNamesAnotherStream) {
  const RandomKey root{7};
  const std::vector<RandomKey> keys{root,
                                    root.with(0),
                                    root.with(1).with(2),
                                    root.with(2).with(1),
                                    root.with(""),
                                    root.with("a"),
                                    root.with('a'),
                                    root.with("ab"),
                                    root.with("ba"),
                                    root.with("a").with("b"),
                                    RandomKey{8}.with("a")};
  std::set<RandomWords> firsts;
  for (const RandomKey key : keys) firsts.insert(key.words(0));
  EXPECT_EQ(firsts.size(), keys.size());
}

constexpr int kDraws = 20'000;

template <class Draw>
double mean_power(Draw draw, int power) {
  double sum = 0;
  for (int i = 0; i < kDraws; ++i) sum += std::pow(draw(i), power);
  return sum / kDraws;
}

// The bounds on these moments are about four standard errors.
TEST(RandomKey, UniformNumbersFillTheUnitInterval) {
  const RandomKey key{1};
  for (int i = 0; i < kDraws; ++i) {
    ASSERT_TRUE(key.uniform(i) >= 0 && key.uniform(i) < 1);
    ASSERT_TRUE(key.open_uniform(i) > 0 && key.open_uniform(i) < 1);
  }
  for (const int power : {1, 2}) {
    EXPECT_NEAR(mean_power([&](int i) { return key.uniform(i); }, power), 1.0 / (power + 1), 0.009);
    EXPECT_NEAR(mean_power([&](int i) { return key.open_uniform(i); }, power), 1.0 / (power + 1),
                0.009);
  }
}

TEST(RandomKey, NormalNumbersHaveTheMomentsOfANormal) {
  const auto draw = [](int i) { return RandomKey{2}.normal(i); };
  EXPECT_NEAR(mean_power(draw, 1), 0, 0.03);
  EXPECT_NEAR(mean_power(draw, 2), 1, 0.04);
  EXPECT_NEAR(mean_power(draw, 4), 3, 0.3);
}

TEST(RandomKey, BelowReachesEachIntegerEqually) {
  std::vector<int> counts(5);
  for (int i = 0; i < kDraws; ++i) ++counts.at(RandomKey{3}.below(5, i));
  for (const int count : counts) EXPECT_NEAR(count, kDraws / 5.0, 230);
}

TEST(Shuffled, GivesEachOrderEqually) {
  std::map<std::vector<std::int32_t>, int> counts;
  for (int i = 0; i < 6000; ++i) ++counts[shuffled({0, 1, 2}, RandomKey{4}.with(i))];
  ASSERT_EQ(counts.size(), 6U);
  for (const auto& [order, count] : counts) {
    EXPECT_THAT(order, testing::UnorderedElementsAre(0, 1, 2));
    EXPECT_NEAR(count, 1000, 120);
  }
  EXPECT_TRUE(shuffled({}, RandomKey{4}).empty());
}

}  // namespace
}  // namespace fedbench
