#include "runtime/schedule.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/random.hpp"
#include "mpi/placement.hpp"

namespace fedbench {
namespace {

Schedule schedule_of(const std::vector<std::vector<double>>& stages, int ranks, int workers = 1) {
  Schedule schedule(ranks, workers);
  for (const std::vector<double>& costs : stages) {
    std::vector<JobCost> jobs;
    jobs.reserve(costs.size());
    for (const double cost : costs) jobs.push_back({static_cast<int>(jobs.size()), cost});
    const std::vector<int> placed = place_jobs(jobs, 0, ranks);
    std::vector<RankShare> shares(ranks);
    for (std::size_t job = 0; job < jobs.size(); ++job) shares[placed[job]].add(costs[job]);
    schedule.add_stage(shares, jobs.size());
  }
  return schedule;
}

TEST(Schedule, AStageLastsAsLongAsItsSlowestRank) {
  const std::vector<std::vector<double>> stages{{4, 3, 2, 1}, {}, {6, 1}};
  EXPECT_EQ(schedule_of(stages, 1).time(), 17);
  EXPECT_EQ(schedule_of(stages, 2).time(), 5 + 6);
  EXPECT_EQ(schedule_of(stages, 1, 2).time(), 5 + 6);
  EXPECT_EQ(schedule_of(stages, 9).time(), 4 + 6);
  EXPECT_EQ(schedule_of(stages, 2).stages(), 2);
}

TEST(Schedule, SaturationIsTheFewestRanksThatComeWithinAHundredthOfAny) {
  for (int seed = 0; seed < 40; ++seed) {
    const RandomKey key = RandomKey{7}.with(seed);
    std::vector<std::vector<double>> stages(1 + key.below(3, 0));
    double shortest = 0;
    int draw = 1;
    for (std::vector<double>& costs : stages) {
      costs.resize(1 + key.below(60, draw++));
      for (double& cost : costs) cost = 1.0 + key.below(100, draw++);
      shortest += std::ranges::max(costs);
    }
    const Saturation found = find_saturation([&](int ranks) { return schedule_of(stages, ranks); });
    EXPECT_TRUE(found.reached);
    EXPECT_EQ(found.time, schedule_of(stages, found.ranks).time());
    EXPECT_LE(found.time, 1.01 * shortest) << seed;
    if (found.ranks == 1) continue;
    EXPECT_GT(schedule_of(stages, found.ranks - 1).time(), 1.01 * shortest) << seed;
  }
}

TEST(Schedule, TheSearchSaysWhenItGivesUp) {
  const Saturation found = find_saturation([](int ranks) {
    RankShare share;
    share.add(1, 1e12 / ranks);
    Schedule schedule(ranks, 1);
    schedule.add_stage(std::vector(ranks, share), ranks);
    return schedule;
  });
  EXPECT_FALSE(found.reached);
}

}  // namespace
}  // namespace fedbench
