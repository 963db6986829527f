// Places the round loop's jobs on the ranks, brings them their images, runs them, and tells every
// rank what came out.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "federation/rounds/active_run.hpp"

namespace fedbench {

struct JobOutcome {
  SiteResult training;
  std::vector<float> probabilities;
  std::string hash;
};

struct RoundJob {
  JobCost place;  ///< `rank` is set by JobRunner::place, unless it is set already.
  std::vector<std::span<const std::int32_t>>
      images;  ///< That it reads: parts of the plan's shards.
  std::function<std::optional<JobOutcome>(ClientDesk&)> work;  ///< Gives nothing if it paused.
  std::function<void(JobOutcome)> ended;                       ///< Called on every rank.
  std::function<bool()> begun = [] { return false; };
  std::optional<float> sgd_rate;  ///< Of its run, if it trains.
};

/// Every rank makes the same calls with the same jobs. An InputError on one is thrown on all.
class JobRunner {
 public:
  /// The arguments must outlive it.
  JobRunner(const RoundPlan& plan, const World& world, Stream& stream, Collectives& collectives,
            int workers, PhaseLog& phases, Checkpointer& checkpoints);

  [[nodiscard]] int workers() const { return workers_.size(); }
  /// For a job's work.
  [[nodiscard]] const CachedImages& cached() const {
    return images_.cached(plan_.graph.input_size());
  }

  void place(std::span<RoundJob> jobs) const;
  /// Decodes the images of these placed jobs.
  void load_images(std::span<const RoundJob> jobs);
  /// The jobs must have been placed. It takes a checkpoint whenever they pause.
  void run(const std::string& phase, std::vector<RoundJob> jobs, const Pause& pause);
  /// Work of this rank alone.
  void run_here(std::span<const DeskWork> work);

 private:
  void load(std::span<const RoundJob> jobs);
  ClientDesk& desk_of(Worker& worker, std::optional<float> sgd_rate);
  /// Removes the jobs that have ended on any rank.
  void share(std::vector<RoundJob>& jobs, std::span<const std::optional<JobOutcome>> own);

  const RoundPlan& plan_;
  const World& world_;
  Stream& stream_;
  Collectives& collectives_;
  PhaseLog& phases_;
  Checkpointer& checkpoints_;
  int clients_;
  ImageCache images_;
  WorkerPool workers_;
  std::mutex desks_mutex_;
  std::map<const Stream*, ClientDesk> desks_;  ///< By the worker's stream.
};

}  // namespace fedbench
