#include "runtime/executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/number_text.hpp"

namespace fedbench {
namespace {

/// Each worker that has a job holds that job's memory, though which job is not known. And at some
/// moment one of them holds the largest of all.
std::vector<double> certain_bytes(const std::vector<Job>& jobs, int workers, int ranks) {
  std::vector<std::vector<double>> sizes(ranks);
  for (const Job& job : jobs) sizes[job.placement.rank].push_back(job.bytes);
  std::vector<double> least(ranks);
  std::vector<double> excess(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<double>& own = sizes[rank];
    if (own.empty()) continue;
    std::ranges::sort(own);
    const auto held = std::min<std::ptrdiff_t>(workers, std::ssize(own));
    least[rank] = std::accumulate(own.begin(), own.begin() + held, 0.0);
    excess[rank] = own.back() - own[held - 1];
  }
  const auto most = std::ranges::max_element(excess);
  least[most - excess.begin()] += *most;
  return least;
}

}  // namespace

Executor::Executor(const Machine& machine, Estimate* estimate)
    : machine_(machine),
      estimate_(estimate),
      stream_(dry() ? nullptr : machine.device.open_stream(machine.stream_options)),
      collectives_(dry() ? ChosenCollectives{std::make_unique<LoneCollectives>()}
                         : choose_collectives(machine.collectives, machine.world, machine.device)) {
  set_workers(1, {});
}

std::string Executor::description() const {
  return fmt::format("Rank {} runs {} at a time. Collectives: {}.", rank(),
                     counted(workers_->size(), "job"), collectives_.description);
}

void Executor::set_workers(int count, Need each) {
  workers_.emplace(machine_.device, machine_.stream_options, count);
  if (!dry()) return;
  // A GPU's workers share it, so they count as one.
  estimate_->schedule = Schedule(ranks(), layout().on_gpu() ? 1 : count);
  worker_need_ = estimate_->needs.size();
  each.worst *= count;
  need(std::move(each));
}

void Executor::map(const std::string& phase, std::vector<Job> jobs, bool pausable) {
  if (jobs.empty()) return;
  if (dry()) return add_stage(jobs);
  const Pause pause = pausable ? checkpoints().pause() : Pause();
  for (;;) {
    std::vector<std::optional<std::string>> results(jobs.size());
    std::vector<Task> tasks;
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      const Job& job = jobs[index];
      if (job.placement.rank != rank() || !job.run) continue;
      tasks.push_back({job.key, job.placement.cost,
                       [&, index](Worker& worker) { results[index] = job.run(worker); },
                       job.begun && job.begun()});
    }
    phases().enter(phase);
    Results own;
    const bool all_ended = checkpoints().work([&] {
      workers_->run(tasks, pause);
      for (std::size_t index = 0; index < jobs.size(); ++index) {
        if (results[index]) own.emplace_back(index, *std::move(results[index]));
      }
      return own.size() == tasks.size();
    });
    end_jobs(jobs, std::move(own));
    if (all_ended) return;
    checkpoints().take();
  }
}

void Executor::end_jobs(std::vector<Job>& jobs, Results own) {
  for (const auto& [index, result] : own) jobs[index].run = nullptr;
  if (!jobs.front().ended) return;
  phases().enter("gather");
  const std::string mine = to_bytes(std::exchange(own, {}));
  for (std::string& message : jobs.front().for_rank_0 ? machine_.world.gather_on_rank_0(mine)
                                                      : collectives().all_gather(mine)) {
    phases().count(message.size());
    for (auto& [index, result] : from_bytes<Results>(std::move(message))) {
      jobs.at(index).ended(std::move(result));
    }
  }
}

void Executor::add_stage(const std::vector<Job>& jobs) {
  Schedule& schedule = estimate_->schedule;
  const bool first = schedule.stages() == 0;
  if (first && worker_need_ < estimate_->needs.size())
    estimate_->needs[worker_need_].least = certain_bytes(jobs, workers_->size(), ranks());
  std::vector<RankShare> shares(ranks());
  for (const Job& job : jobs) {
    RankShare& share = shares[job.placement.rank];
    if (job.copies > 0) share.add(job.placement.cost / job.copies, job.copies);
    share.longest = std::max(share.longest, job.longest);
    if (first && !job.name.empty()) schedule.name_first_job(job.placement.rank, job.name);
    if (job.ended) job.ended("");
  }
  schedule.add_stage(shares, jobs.size(), estimate_->times);
}

void Executor::together(const std::function<void()>& work) const {
  dry() ? work() : machine_.world.together(work);
}

void Executor::sum(std::span<std::int64_t> values) const {
  if (!dry()) machine_.world.sum(values);
}

void Executor::need(Need need) const {
  if (dry() && !need.what.empty()) estimate_->needs.push_back(std::move(need));
}

void Executor::expect(const std::string& label, const Work& work) const {
  if (!dry()) return;
  auto& all = estimate_->work;
  const auto found = std::ranges::find(all, label, &std::pair<std::string, Work>::first);
  (found == all.end() ? all.emplace_back(label, Work{}) : *found)
      .second.add(work, estimate_->times);
}

void Executor::repeat(double times) const {
  if (dry()) estimate_->times = times;
}

}  // namespace fedbench
