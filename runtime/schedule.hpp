// How long a run's jobs take on some number of ranks, as far as their costs and placement tell.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace fedbench {

/// What one rank is given. Counts are doubles, since settings can ask for more than an int64 holds.
struct RankShare {
  double jobs = 0;
  double cost = 0;
  double longest = 0;

  void add(double job_cost, double count = 1);
};

/// Stages follow one another with a barrier between them, and the jobs of one run side by side.
class Schedule {
 public:
  /// A rank works on `workers` jobs at once, each at full speed.
  Schedule(int ranks, int workers) : workers_(workers), totals_(ranks), first_jobs_(ranks) {}

  /// Adds a stage of `placed` jobs, with a share for each rank. The stage comes `times` times.
  void add_stage(std::span<const RankShare> shares, std::size_t placed, double times = 1);
  /// Names a job of the first stage.
  void name_first_job(int rank, std::string name) { first_jobs_[rank].push_back(std::move(name)); }

  /// The run's time, in the unit of the costs. A stage lasts as long as its slowest rank, and a
  /// rank as its longest job or its jobs shared evenly among its workers, whichever is longer.
  [[nodiscard]] double time() const { return time_; }
  [[nodiscard]] double stages() const { return stages_; }
  /// Whether no stage has more jobs than ranks, or all last about as long as their longest job.
  [[nodiscard]] bool has_ranks_to_spare() const;
  /// Proportional to the time that making it took.
  [[nodiscard]] double effort() const { return effort_; }
  /// Each rank's share, over all stages.
  [[nodiscard]] std::span<const RankShare> totals() const { return totals_; }
  [[nodiscard]] std::span<const std::vector<std::string>> first_jobs() const { return first_jobs_; }

 private:
  int workers_;
  std::vector<RankShare> totals_;
  std::vector<std::vector<std::string>> first_jobs_;
  double time_ = 0;
  double longest_jobs_ = 0;  ///< One from each stage.
  double stages_ = 0;
  double widest_ = 0;
  double effort_ = 0;
};

struct Saturation {
  int ranks = 1;
  double time = 0;      ///< The schedule's time on that many ranks.
  bool reached = true;  ///< If not, the search ended at `ranks`, and more would still gain.
};

/// The ranks beyond which less than 1% is gained, found by doubling and then halving.
Saturation find_saturation(const std::function<Schedule(int ranks)>& schedule_on);

}  // namespace fedbench
