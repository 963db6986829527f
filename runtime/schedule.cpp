#include "runtime/schedule.hpp"

#include <algorithm>

namespace fedbench {
namespace {

constexpr double kNoGain = 1.01;
constexpr int kMaxRanks = 1 << 16;
/// Placing a job costs about so many looks at a rank's load, beside the look at each rank.
constexpr double kJobEffort = 500;
/// This much effort takes about a second.
constexpr double kMaxEffort = 1e9;

}  // namespace

void RankShare::add(double job_cost, double count) {
  if (count == 0) return;
  jobs += count;
  cost += count * job_cost;
  longest = std::max(longest, job_cost);
}

void Schedule::add_stage(std::span<const RankShare> shares, std::size_t placed, double times) {
  RankShare all;
  double slowest = 0;
  for (std::size_t rank = 0; rank < shares.size(); ++rank) {
    const RankShare& share = shares[rank];
    totals_[rank].jobs += times * share.jobs;
    totals_[rank].cost += times * share.cost;
    all.jobs += share.jobs;
    all.longest = std::max(all.longest, share.longest);
    slowest = std::max({slowest, share.longest, share.cost / workers_});
  }
  effort_ += static_cast<double>(placed + 1) * (static_cast<double>(shares.size()) + kJobEffort);
  if (all.jobs == 0) return;
  time_ += times * slowest;
  longest_jobs_ += times * all.longest;
  stages_ += times;
  widest_ = std::max(widest_, all.jobs);
}

bool Schedule::has_ranks_to_spare() const {
  return widest_ <= static_cast<double>(totals_.size()) || time_ <= kNoGain * longest_jobs_;
}

Saturation find_saturation(const std::function<Schedule(int ranks)>& schedule_on) {
  std::vector<Saturation> tried;
  for (int ranks = 1;; ranks *= 2) {
    const Schedule schedule = schedule_on(ranks);
    const bool gained = tried.empty() || tried.back().time > kNoGain * schedule.time();
    tried.push_back({ranks, schedule.time()});
    if (!gained && schedule.has_ranks_to_spare()) break;
    if (ranks == kMaxRanks || schedule.effort() > kMaxEffort) {
      return {ranks, schedule.time(), schedule.has_ranks_to_spare()};
    }
  }
  const double wanted = kNoGain * std::ranges::min(tried, {}, &Saturation::time).time;
  Saturation enough =
      *std::ranges::find_if(tried, [&](const Saturation& one) { return one.time <= wanted; });
  for (int too_few = enough.ranks / 2; too_few + 1 < enough.ranks;) {
    const int ranks = (too_few + enough.ranks) / 2;
    if (const double time = schedule_on(ranks).time(); time <= wanted) {
      enough = {ranks, time};
    } else {
      too_few = ranks;
    }
  }
  return enough;
}

}  // namespace fedbench
