#include "federation/rounds/job_runner.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "federation/rounds/scheduling.hpp"
#include "mpi/message.hpp"

namespace fedbench {

JobRunner::JobRunner(const RoundPlan& plan, const World& world, Stream& stream,
                     Collectives& collectives, int workers, PhaseLog& phases,
                     Checkpointer& checkpoints)
    : plan_(plan),
      world_(world),
      stream_(stream),
      collectives_(collectives),
      phases_(phases),
      checkpoints_(checkpoints),
      clients_(clients_of(plan)),
      images_(plan.dataset),
      workers_(stream.device(), plan.stream_options, workers) {}

void JobRunner::place(std::span<RoundJob> jobs) const {
  std::vector<JobCost> costs(jobs.size());
  std::ranges::transform(jobs, costs.begin(), &RoundJob::place);
  const std::vector<int> ranks = place_jobs(costs, clients_, world_.size());
  for (std::size_t job = 0; job < jobs.size(); ++job) jobs[job].place.rank = ranks[job];
}

void JobRunner::load(std::span<const RoundJob> jobs) {
  std::set<std::pair<const std::int32_t*, std::size_t>> seen;  // Many runs read the same parts.
  SampleIndices samples;
  for (const RoundJob& job : jobs) {
    if (job.place.rank != world_.rank()) continue;
    for (const auto part : job.images) {
      if (!seen.emplace(part.data(), part.size()).second) continue;
      samples.insert(samples.end(), part.begin(), part.end());
    }
  }
  phases_.enter("decode");
  phases_.count(images_.load(plan_.graph.input_size(), samples, stream_, workers_));
}

void JobRunner::load_images(std::span<const RoundJob> jobs) {
  world_.together([&] {
    load(jobs);
    phases_.enter("wait");
  });
}

ClientDesk& JobRunner::desk_of(Worker& worker, std::optional<float> sgd_rate) {
  const std::lock_guard lock(desks_mutex_);
  const auto found = desks_.find(&worker.stream());
  if (found != desks_.end() && sgd_rate && found->second.sgd_rate != *sgd_rate) {
    desks_.erase(found);
    worker.drop_network();
  }
  return desks_.try_emplace(&worker.stream(), worker, plan_, sgd_rate.value_or(0)).first->second;
}

void JobRunner::run_here(std::span<const DeskWork> work) {
  std::vector<Task> tasks;
  for (const DeskWork& one : work) {
    tasks.push_back({&plan_.graph, 1, [&](Worker& worker) { one(desk_of(worker, 0)); }});
  }
  workers_.run(tasks);
}

void JobRunner::run(const std::string& phase, std::vector<RoundJob> jobs, const Pause& pause) {
  if (jobs.empty()) return;
  load_images(jobs);
  for (;;) {
    std::vector<std::optional<JobOutcome>> own(jobs.size());
    std::vector<Task> tasks;
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      if (jobs[job].place.rank != world_.rank()) continue;
      // A group of their own, so that a worker seldom changes its optimiser.
      tasks.push_back({jobs[job].sgd_rate > 0 ? nullptr : &plan_.graph, jobs[job].place.cost,
                       [&, job](Worker& worker) {
                         own[job] = jobs[job].work(desk_of(worker, jobs[job].sgd_rate));
                       },
                       jobs[job].begun()});
    }
    phases_.enter(phase);
    checkpoints_.work([&] {
      workers_.run(tasks, pause);
      return std::ranges::count_if(own, &std::optional<JobOutcome>::has_value) == std::ssize(tasks);
    });
    share(jobs, own);
    if (jobs.empty()) return;
    checkpoints_.take();
  }
}

void JobRunner::share(std::vector<RoundJob>& jobs, std::span<const std::optional<JobOutcome>> own) {
  phases_.enter("gather");
  MessageWriter mine;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (own[job]) mine.write(job, own[job]->training, own[job]->probabilities, own[job]->hash);
  }
  for (const std::string& message : collectives_.all_gather(mine.bytes())) {
    phases_.count(message.size());
    for (MessageReader reader(message); !reader.done();) {
      std::size_t job = 0;
      JobOutcome outcome;
      reader.read(job, outcome.training, outcome.probabilities, outcome.hash);
      jobs[job].ended(std::move(outcome));
      jobs[job].work = nullptr;
    }
  }
  std::erase_if(jobs, [](const RoundJob& job) { return !job.work; });
}

}  // namespace fedbench
