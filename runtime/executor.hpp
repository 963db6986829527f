// Places jobs on the ranks, runs them on workers, pauses them for checkpoints, and tells every rank
// their results. In a dry run it runs nothing, and adds up their costs instead.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mpi/collectives.hpp"
#include "mpi/message.hpp"
#include "mpi/placement.hpp"
#include "runtime/checkpointer.hpp"
#include "runtime/estimate.hpp"
#include "runtime/phase_log.hpp"
#include "runtime/progress.hpp"
#include "runtime/worker_pool.hpp"

namespace fedbench {

/// What a rank has to work with. None of it but the stream options changes a result.
struct Machine {
  World& world;
  Device& device;
  PhaseLog& phases;
  Checkpointer& checkpoints;
  Progress& progress;
  Layout layout;
  StreamOptions stream_options;
  std::filesystem::path scratch;     ///< An existing folder.
  std::string collectives = "auto";  ///< The argument for choose_collectives.
  int jobs_per_gpu = 8;              ///< The most jobs that share a GPU.
  Placement placement = Placement::balanced;
  double image_bytes = 0;  ///< A rank's memory for decoded images; 0 is half of its device's.
};

struct Job {
  JobCost placement;          ///< Executor::place sets its rank, unless that is set already.
  const void* key = nullptr;  ///< What it will give to Worker::keep, if anything.
  /// Gives the bytes of its result, or nothing if it paused. It is then called again.
  std::function<std::optional<std::string>(Worker&)> run;
  /// Optional. Every rank calls it with those bytes; a dry run, with none.
  std::function<void(std::string)> ended;
  /// Optional: whether it has paused halfway, and so goes first.
  std::function<bool()> begun;
  bool for_rank_0 = false;  ///< No other rank calls `ended`. The jobs of one `map` agree on this.

  // Only a dry run reads these.
  std::string name;
  double bytes = 0;    ///< What its worker is certain to hold.
  double copies = 1;   ///< It stands for so many jobs, which share its cost.
  double longest = 0;  ///< The cost of the longest of those, if they differ.

  /// Sets `run` and `ended` from functions that give and take a Result. In a dry run, that is a
  /// default one.
  template <class Result>
  void define(std::function<std::optional<Result>(Worker&)> work, std::function<void(Result)> end) {
    run = [work = std::move(work)](Worker& worker) {
      const std::optional<Result> result = work(worker);
      return result ? std::optional(to_bytes(*result)) : std::nullopt;
    };
    ended = [end = std::move(end)](std::string result) {
      end(result.empty() ? Result{} : from_bytes<Result>(std::move(result)));
    };
  }
};

/// Every rank makes the same calls. An InputError on one rank is thrown on all.
class Executor {
 public:
  /// With an estimate to fill it is a dry run, for the ranks of the machine's layout. It then sends
  /// no message, so one rank may make it alone.
  explicit Executor(const Machine& machine, Estimate* estimate = nullptr);

  [[nodiscard]] bool dry() const { return estimate_ != nullptr; }
  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const Layout& layout() const { return machine_.layout; }
  [[nodiscard]] int rank() const { return collectives().rank(); }
  [[nodiscard]] int ranks() const { return layout().ranks; }
  /// The stream of the calling thread, as opposed to the workers'.
  [[nodiscard]] Stream& stream() const { return *stream_; }
  [[nodiscard]] Collectives& collectives() const { return *collectives_.collectives; }
  [[nodiscard]] PhaseLog& phases() const { return machine_.phases; }
  [[nodiscard]] Checkpointer& checkpoints() const { return machine_.checkpoints; }
  [[nodiscard]] Progress& progress() const { return machine_.progress; }
  [[nodiscard]] WorkerPool& workers() { return *workers_; }
  /// Such as "Rank 0 runs 2 jobs at a time. Collectives: MPI."
  [[nodiscard]] std::string description() const;

  /// Call it before any job. `each` is one worker's memory; Job::bytes gives its certain part.
  void set_workers(int count, Need each);

  /// Gives each job a rank, as place_jobs does.
  template <class AnyJob>
  void place(std::vector<AnyJob>& jobs, int clients) const {
    assign(jobs, place_jobs(costs_of(jobs), clients, ranks(), machine_.placement));
  }
  /// The same for jobs that no hospital has to run, as balance_jobs does.
  template <class AnyJob>
  void balance(std::vector<AnyJob>& jobs, Homes homes = {}) const {
    assign(jobs, balance_jobs(costs_of(jobs), ranks(), std::move(homes)));
  }

  /// Runs placed jobs to their ends, timed as `phase`, and takes a checkpoint whenever they pause.
  /// Where no job has `ended`, a rank may list just its own.
  void map(const std::string& phase, std::vector<Job> jobs, bool pausable = true);

  // World's calls. In a dry run each rank is alone.
  void together(const std::function<void()>& work) const;
  void sum(std::span<std::int64_t> values) const;

  // A part's own account of what it will take. Only a dry run keeps it.
  void need(Need need) const;
  void expect(const std::string& label, const Work& work) const;
  void repeat(double times) const;
  /// The same bytes on every rank, for Need::least.
  [[nodiscard]] std::vector<double> on_each_rank(double bytes) const {
    return std::vector(ranks(), bytes);
  }

 private:
  /// Results by the job's index.
  using Results = std::vector<std::pair<std::size_t, std::string>>;

  static std::vector<JobCost> costs_of(const auto& jobs) {
    std::vector<JobCost> costs(jobs.size());
    std::ranges::transform(jobs, costs.begin(), &Job::placement);
    return costs;
  }
  static void assign(auto& jobs, const std::vector<int>& ranks) {
    for (std::size_t job = 0; job < jobs.size(); ++job) jobs[job].placement.rank = ranks[job];
  }
  void end_jobs(std::vector<Job>& jobs, Results own);
  void add_stage(const std::vector<Job>& jobs);

  Machine machine_;
  Estimate* estimate_;
  std::size_t worker_need_ = 0;  ///< The workers' entry among the estimate's needs.
  std::unique_ptr<Stream> stream_;
  ChosenCollectives collectives_;
  std::optional<WorkerPool> workers_;
};

}  // namespace fedbench
