#include "kernels/mlp_order.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace fedbench {
namespace {

TEST(EpochOrder, TakesEachExampleOnce) {
  for (const int count : {1, 2, 3, 4, 5, 7, 8, 9, 17, 31, 32, 33, 100, 1023, 1025, 70'001}) {
    const EpochOrder order({.count = count, .key = RandomKey{}.with(count)}, 0);
    std::vector<int> taken(count);
    for (int place = 0; place < count; ++place) ++taken.at(order.at(place));
    EXPECT_EQ(std::ranges::count(taken, 1), count);
  }
}

// The chi-squared statistic of which examples are neighbours, within five deviations of its mean.
TEST(EpochOrder, MakesAnyTwoExamplesNeighboursEquallyOften) {
  for (const int count : {3, 5, 8, 9, 16, 33}) {
    const int pairs = count * (count - 1);
    constexpr int kExpected = 100;
    std::vector<double> seen(count * count);
    for (int epoch = 0; epoch < kExpected * pairs; ++epoch) {
      const EpochOrder order({.count = count}, epoch);
      ++seen[order.at(0) * count + order.at(1)];
    }
    double statistic = 0;
    for (int cell = 0; cell < count * count; ++cell) {
      if (cell / count != cell % count) statistic += std::pow(seen[cell] - kExpected, 2);
    }
    EXPECT_LT(statistic / kExpected, pairs + 5 * std::sqrt(2 * pairs)) << count;
  }
}

}  // namespace
}  // namespace fedbench
