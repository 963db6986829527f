#include "mpi/placement.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "kernels/random.hpp"

namespace fedbench {
namespace {

std::vector<JobCost> eight_models_at(int clients, RandomKey key) {
  std::vector<JobCost> jobs;
  for (int client = 0; client < clients; ++client) {
    for (int model = 0; model < 8; ++model)
      jobs.push_back({client, 1 + 9 * key.open_uniform(model)});
  }
  return jobs;
}

TEST(Placement, EachRankIsAClientAndTheServersJobsFillTheGaps) {
  const std::vector<JobCost> jobs{{0, 9}, {1, 1}, {2, 5}, {1, 1}, {kServer, 2}, {kServer, 4}};
  EXPECT_THAT(place_jobs(jobs, 3, 3), testing::ElementsAre(0, 1, 2, 1, 2, 1));
}

TEST(Placement, UnevenClientsLeaveTheirRanksUnlessPinned) {
  const std::vector<JobCost> jobs{{0, 4}, {0, 4}, {0, 4}, {1, 1}, {2, 1}};
  EXPECT_THAT(place_jobs(jobs, 3, 3), testing::ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(place_jobs(jobs, 3, 3, Placement::by_client), testing::ElementsAre(0, 0, 0, 1, 2));
  EXPECT_THAT(place_jobs(jobs, 3, 2, Placement::by_client), testing::ElementsAre(0, 0, 0, 1, 0));
}

TEST(Placement, AJobLeavesItsHomeOnlyToEvenOutTheWork) {
  const Homes homes{{0, {5}}, {1, {3}}};
  EXPECT_THAT(balance_jobs(std::vector<JobCost>{{0, 1}, {1, 1}}, 8, homes),
              testing::ElementsAre(5, 3));
  EXPECT_THAT(balance_jobs(std::vector<JobCost>(3, {0, 1}), 8, homes),
              testing::ElementsAre(5, 0, 1));
}

TEST(Placement, AJobStaysWithItsStateAndOthersMakeRoom) {
  const std::vector<JobCost> jobs{{0, 1}, {1, 9, 0}, {2, 2}, {kServer, 3}};
  EXPECT_THAT(place_jobs(jobs, 3, 2), testing::ElementsAre(1, 0, 1, 1));
  EXPECT_THAT(place_jobs(jobs, 3, 3, Placement::by_client), testing::ElementsAre(0, 0, 2, 1));
}

TEST(Placement, WithFewerRanksClientsStayWholeWhereThatIsEven) {
  const std::vector<JobCost> jobs = eight_models_at(4, {1});
  const std::vector<int> ranks = place_jobs(jobs, 4, 2);
  std::set<std::pair<int, int>> homes;
  for (std::size_t job = 0; job < jobs.size(); ++job) homes.emplace(jobs[job].client, ranks[job]);
  EXPECT_EQ(homes.size(), 4);
}

TEST(Placement, NoRankIsIdleOrMoreThanAJobAboveItsShare) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const RandomKey key{seed};
    const int clients = 2 + static_cast<int>(key.below(6, 100));
    const int ranks = 1 + static_cast<int>(key.below(12, 101));
    const std::vector<JobCost> jobs = eight_models_at(clients, key);
    const std::vector<int> placed = place_jobs(jobs, clients, ranks);
    std::vector<double> load(ranks);
    double total = 0;
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      load.at(placed[job]) += jobs[job].cost;
      total += jobs[job].cost;
    }
    EXPECT_GT(std::ranges::min(load), 0) << seed;
    EXPECT_LE(std::ranges::max(load),
              1.02 * (total / ranks + std::ranges::max(jobs, {}, &JobCost::cost).cost))
        << seed;
  }
}

}  // namespace
}  // namespace fedbench
