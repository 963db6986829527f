#include "federation/aggregation/privacy.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "federation/aggregation/privacy_accountant.hpp"

namespace fedbench {
namespace {

double epsilon_of(double sampling_rate, double noise_multiplier, int rounds) {
  return privacy_spent(
             {.clip = 1, .noise_multiplier = noise_multiplier, .sampling_rate = sampling_rate},
             rounds)
      .epsilon;
}

TEST(PrivateAveraging, SamplesEachClientAndRoundIndependently) {
  constexpr int kClients = 20'000;
  const PrivateAveraging rules({.clip = 1, .sampling_rate = 0.3}, kClients, RandomKey{1});
  double first = 0;
  double both_rounds = 0;
  double neighbours = 0;
  for (int client = 0; client < kClients; ++client) {
    if (!rules.samples(1, client)) continue;
    ++first;
    both_rounds += rules.samples(2, client) ? 1 : 0;
    neighbours += rules.samples(1, client + 1) ? 1 : 0;
  }
  EXPECT_NEAR(first / kClients, 0.3, 0.012);
  EXPECT_NEAR(both_rounds / first, 0.3, 0.022);
  EXPECT_NEAR(neighbours / first, 0.3, 0.022);
}

TEST(PrivateAveraging, TheNoiseIsAMultipleOfTheMostThatAClientCanAdd) {
  const PrivateAveraging rules(
      {.clip = 0.5, .noise_multiplier = 3, .sampling_rate = 0.1, .weight_cap = 40}, 200, {});
  EXPECT_DOUBLE_EQ(rules.noise_deviation(), 3 * rules.share(1'000'000) * rules.clip());
  EXPECT_DOUBLE_EQ(rules.share(10), rules.share(40) / 4);
}

TEST(PrivateAveraging, TheExactSumHoldsEveryClientAtOnceAndTheNoise) {
  for (const double clip : {1e-6, 1.0, 1e4}) {
    for (const double rate : {1e-6, 1.0}) {
      const PrivateAveraging rules({.clip = clip, .noise_multiplier = 1e4, .sampling_rate = rate},
                                   3, {});
      const double largest = 3 * rules.share(1) * clip + 16 * rules.noise_deviation();
      EXPECT_LT(std::ldexp(largest, rules.fraction_bits()), 0x1p63);
    }
  }
}

/// Without sampling, a round's divergence is order / (2 sigma^2).
TEST(Accountant, MatchesTheGaussianMechanismsClosedForm) {
  for (const double sigma : {0.05, 0.7, 5.0, 200.0}) {
    const auto [epsilon, order] = privacy_spent({.clip = 1, .noise_multiplier = sigma}, 20);
    const double wanted = 20 * order / (2 * sigma * sigma) + std::log((order - 1) / order) -
                          (std::log(1e-5) + std::log(order)) / (order - 1);
    EXPECT_NEAR(epsilon, wanted, 1e-9 * wanted);
  }
}

TEST(Accountant, MatchesValuesFromOpacus) {
  EXPECT_NEAR(epsilon_of(0.01, 4, 10'000), 1.03549, 1e-4);
  EXPECT_NEAR(epsilon_of(0.1, 1, 5), 2.90212, 1e-4);
  EXPECT_NEAR(epsilon_of(0.5, 0.6, 100), 104.01924, 1e-3);
}

TEST(Accountant, EpsilonGrowsWithRoundsAndSamplingAndFallsWithNoise) {
  for (int trial = 0; trial < 20; ++trial) {
    const RandomKey key = RandomKey{2}.with(trial);
    const double rate = 0.001 + 0.5 * key.uniform(0);
    const double noise = 0.5 + 5 * key.uniform(1);
    const auto rounds = static_cast<int>(1 + key.below(500, 2));
    const double epsilon = epsilon_of(rate, noise, rounds);
    EXPECT_LT(epsilon, epsilon_of(rate, noise, rounds + 1));
    EXPECT_LT(epsilon, epsilon_of(1.1 * rate, noise, rounds));
    EXPECT_GT(epsilon, epsilon_of(rate, 1.1 * noise, rounds));
  }
  EXPECT_TRUE(std::isinf(epsilon_of(0.1, 0, 1)));
}

}  // namespace
}  // namespace fedbench
