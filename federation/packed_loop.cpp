#include "federation/packed_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "federation/pack_snapshot.hpp"
#include "mpi/message.hpp"
#include "mpi/placement.hpp"

namespace fedbench {
namespace {

/// The most clients that a CPU trains at once. A narrower pack would end no sooner.
constexpr int kPackLanes = 16;
/// Wider on the CPU, a pack would outgrow the cache.
constexpr int kWidestCpuPack = 256;
constexpr int kWidestGpuPack = 4096;
/// So that the last to end leave the other workers little to wait for.
constexpr int kPacksForAWorker = 4;
/// A pack ends once it holds so many values on the device.
constexpr std::int64_t kMaxPackValues = std::int64_t{1} << 23;

/// A checkpoint adds one file for the federations that have finished since the one before.
constexpr const char* kFinished = "packs/finished/";
constexpr const char* kPaused = "packs/paused";

double longest_client_steps(const PackedPlan& plan, const SmallFederation& federation) {
  const int rows = std::ranges::max(federation.clients, {}, &RowRange::count).count;
  return static_cast<double>(plan.round_steps(federation.course, rows)) *
         plan.courses[federation.course].rounds;
}

/// Its probabilities and models, and its data if that is new to the pack.
std::int64_t values_held(const PackedPlan& plan, const SmallFederation& federation, bool new_data) {
  const std::int64_t rows = new_data ? federation.test.first + federation.test.count : 0;
  const std::int64_t models = std::ssize(federation.clients) + 5;  // With moments and sums.
  return rows * (plan.shape.widths[0] + 1) + plan.scored_rows(federation) +
         models * plan.shape.size();
}

}  // namespace

std::vector<Pack> cut_into_packs(const PackedPlan& plan, int workers, int widest,
                                 std::span<const FederationOutcome> so_far) {
  const auto stage_of = [&](int index) {
    return std::pair(plan.federations[index].course,
                     so_far.empty() ? 0 : so_far[index].scores.size());
  };
  std::vector<double> longest(plan.federations.size());
  std::vector<int> order;
  double all_steps = 0;
  for (int index = 0; index < std::ssize(plan.federations); ++index) {
    if (!so_far.empty() && so_far[index].finished()) continue;
    order.push_back(index);
    longest[index] = longest_client_steps(plan, plan.federations[index]);
    all_steps += plan.planned_steps(plan.federations[index]);
  }
  std::ranges::stable_sort(order, {},
                           [&](int index) { return std::pair(stage_of(index), -longest[index]); });

  std::vector<Pack> packs;
  for (auto next = order.begin(); next != order.end();) {
    const auto stage = stage_of(*next);
    const double row_of_lanes = kPackLanes * std::max(longest[*next], 1.0);
    const double rows = std::floor(all_steps / workers / kPacksForAWorker / row_of_lanes);
    const double most_steps = row_of_lanes * std::clamp<double>(rows, 1, 1.0 * widest / kPackLanes);
    Pack& pack = packs.emplace_back();
    std::set<int> data;
    for (; next != order.end() && pack.values < kMaxPackValues; ++next) {
      const SmallFederation& federation = plan.federations[*next];
      const double steps = pack.steps + plan.planned_steps(federation);
      if (stage_of(*next) != stage || (steps > most_steps && !pack.members.empty())) break;
      pack.members.push_back(*next);
      pack.steps = steps;
      pack.values += values_held(plan, federation, data.insert(federation.data).second);
    }
  }
  std::ranges::stable_sort(packs, std::greater(), &Pack::steps);
  return packs;
}

std::vector<std::vector<Pack>> plan_waves(const PackedPlan& plan, double wave_steps, int workers,
                                          int ranks, DeviceKind device,
                                          std::span<const FederationOutcome> so_far) {
  const std::vector<Pack> packs = cut_into_packs(
      plan, workers, device == DeviceKind::cuda ? kWidestGpuPack : kWidestCpuPack, so_far);
  std::vector<std::vector<Pack>> waves;
  for (auto first = packs.begin(); first != packs.end();) {
    auto end = first;
    for (double steps = 0; end != packs.end(); steps += (end++)->steps) {
      if (end - first >= workers && steps >= wave_steps * workers) break;
    }
    std::vector<Pack>& wave = waves.emplace_back(first, end);
    // Packs share no data that would be worth keeping on a rank, so each is a client of its own.
    std::vector<JobCost> costs;
    costs.reserve(wave.size());
    for (const Pack& pack : wave) costs.push_back({static_cast<int>(costs.size()), pack.steps});
    const std::vector<int> placed = place_jobs(costs, 0, ranks);
    for (std::size_t index = 0; index < wave.size(); ++index) wave[index].rank = placed[index];
    first = end;
  }
  return waves;
}

PackedLoop::PackedLoop(const PackedPlan& plan, double wave_steps, const World& world,
                       WorkerPool& pool, DeviceKind device, PhaseLog& phases,
                       Checkpointer& checkpoints)
    : plan_(plan),
      world_(world),
      pool_(pool),
      phases_(phases),
      checkpoints_(checkpoints),
      outcomes_(plan.federations.size()),
      stored_(outcomes_.size()) {
  if (checkpoints.resumes()) restore_state();
  std::int64_t workers = pool.size();
  world.sum({&workers, 1});
  for (const std::vector<Pack>& packs :
       plan_waves(plan, wave_steps, static_cast<int>(workers), world.size(), device, outcomes_)) {
    Wave& wave = waves_.emplace_back();
    for (const Pack& pack : packs) {
      if (pack.rank != world.rank()) continue;
      wave.own.push_back(pack);
      wave.own_steps += pack.steps;
    }
  }
}

double PackedLoop::later_steps() const {
  double steps = 0;
  for (const Wave& wave : std::span(waves_).subspan(next_wave_ + 1)) steps += wave.own_steps;
  return steps;
}

void PackedLoop::run_wave(const std::function<void(double)>& advance) {
  const Wave& wave = waves_[next_wave_++];
  for (;;) {
    phases_.enter("train");
    std::vector<Task> tasks;
    std::vector<char> ran(wave.own.size());
    for (std::size_t index = 0; index < wave.own.size(); ++index) {
      const Pack& pack = wave.own[index];
      const FederationOutcome& first = outcomes_[pack.members.front()];
      if (first.finished()) continue;
      const auto run = [&, index](Worker& worker) {
        const std::string name = fmt::format("clients of {} federations", pack.members.size());
        const NamedRange range(worker.stream().device(), name.c_str());
        phases_.add(run_pack(plan_, pack.members, worker.stream(), outcomes_, advance,
                             checkpoints_.pause()));
        ran[index] = 1;
      };
      tasks.push_back({.cost = pack.steps, .run = run, .begun = first.paused()});
    }
    const bool ended = checkpoints_.work([&] {
      pool_.run(tasks, checkpoints_.pause());
      return std::ranges::all_of(
          wave.own, [&](const Pack& pack) { return outcomes_[pack.members.front()].finished(); });
    });
    phases_.enter("gather");
    std::vector<int> changed;
    for (std::size_t index = 0; index < wave.own.size(); ++index) {
      if (ran[index] != 0) std::ranges::copy(wave.own[index].members, std::back_inserter(changed));
    }
    if (world_.size() > 1) share_outcomes(changed);
    if (ended) return;
    checkpoints_.take();
  }
}

void PackedLoop::share_outcomes(std::span<const int> changed) {
  MessageWriter mine;
  for (const int index : changed) {
    const auto& [scores, weights, client_steps, moments] = outcomes_[index];
    mine.write(index, scores, weights, client_steps, moments);
  }
  for (const std::string& message : world_.all_gather(mine.bytes())) {
    phases_.count(message.size());
    for (MessageReader reader(message); !reader.done();) {
      int index = 0;
      reader.read(index);
      auto& [scores, weights, client_steps, moments] = outcomes_.at(index);
      reader.read(scores, weights, client_steps, moments);
    }
  }
}

void PackedLoop::save_state() {
  if (world_.rank() != 0) return;
  std::vector<int> finished;
  std::vector<int> paused;
  for (int index = 0; index < std::ssize(outcomes_); ++index) {
    if (outcomes_[index].paused()) paused.push_back(index);
    if (outcomes_[index].finished() && !stored_[index]) finished.push_back(index);
    stored_[index] = outcomes_[index].finished();
  }
  const std::vector<std::string> earlier = checkpoints_.names(kFinished);
  for (const std::string& name : earlier) checkpoints_.keep(name);
  if (!finished.empty()) {
    checkpoints_.put(fmt::format("{}{}", kFinished, earlier.size()),
                     snapshot_of(outcomes_, finished));
  }
  checkpoints_.put(kPaused, snapshot_of(outcomes_, paused));
}

void PackedLoop::restore_state() {
  phases_.enter("resume");
  world_.together([&] {
    for (const std::string& name : checkpoints_.names(kFinished)) {
      restore_outcomes(checkpoints_.load(name), plan_, outcomes_);
    }
    restore_outcomes(checkpoints_.load(kPaused), plan_, outcomes_);
  });
  for (std::size_t i = 0; i < outcomes_.size(); ++i) stored_[i] = outcomes_[i].finished();
}

}  // namespace fedbench
