#include "mpi/placement.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>

namespace fedbench {
namespace {

/// A client keeps its own rank unless the busiest rank then has so many times as much work.
constexpr double kAsGood = 1.02;

double busiest(std::span<const JobCost> jobs, std::span<const int> placed, int ranks) {
  std::vector<double> load(ranks);
  for (std::size_t job = 0; job < jobs.size(); ++job) load[placed[job]] += jobs[job].cost;
  return std::ranges::max(load);
}

}  // namespace

std::vector<int> balance_jobs(std::span<const JobCost> jobs, int ranks, Homes homes) {
  std::vector<int> placed(jobs.size());
  if (ranks == 1) return placed;
  std::vector<double> load(ranks);
  std::set<std::pair<double, int>> by_load;
  for (int rank = 0; rank < ranks; ++rank) by_load.emplace_hint(by_load.end(), 0, rank);
  const auto place = [&](std::size_t job, int rank) {
    placed[job] = rank;
    by_load.erase({load[rank], rank});
    by_load.emplace(load[rank] += jobs[job].cost, rank);
    homes[jobs[job].client].insert(rank);
  };

  double even_share = 0;
  std::vector<std::size_t> unplaced;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    even_share += jobs[job].cost / ranks;
    jobs[job].rank >= 0 ? place(job, jobs[job].rank) : unplaced.push_back(job);
  }

  std::ranges::stable_sort(unplaced, std::greater(), [&](auto job) { return jobs[job].cost; });
  for (const std::size_t job : unplaced) {
    const auto [least_load, least_loaded] = *by_load.begin();
    const std::set<int>& own = homes[jobs[job].client];
    int rank = least_loaded;
    if (!own.empty() && !own.contains(least_loaded)) {
      const int home = std::ranges::min(own, {}, [&](int one) { return load[one]; });
      if (load[home] <= std::max(least_load, even_share - jobs[job].cost)) rank = home;
    }
    place(job, rank);
  }
  return placed;
}

std::vector<int> place_jobs(std::span<const JobCost> jobs, int clients, int ranks,
                            Placement placement) {
  if (placement == Placement::balanced && clients != ranks) return balance_jobs(jobs, ranks);
  std::vector<JobCost> pinned(jobs.begin(), jobs.end());
  for (JobCost& job : pinned) {
    if (job.rank < 0 && job.client != kServer) job.rank = job.client % ranks;
  }
  std::vector<int> by_client = balance_jobs(pinned, ranks);
  if (placement == Placement::by_client) return by_client;
  const std::vector<int> balanced = balance_jobs(jobs, ranks);
  const bool as_good = busiest(jobs, by_client, ranks) <= kAsGood * busiest(jobs, balanced, ranks);
  return as_good ? by_client : balanced;
}

}  // namespace fedbench
