// One run of the graph trainer while it is under way: its clients' state, as far as that is on this
// rank, and the round so far.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "federation/trainers/local_training.hpp"
#include "federation/trainers/recipe.hpp"
#include "runtime/paused_job.hpp"

namespace fedbench {

/// A worker's networks, and its memory for the clients of one job.
struct WorkerContext {
  WorkerContext(Worker& worker, const Recipe& recipe)
      : stream(worker.stream()), network(stream, recipe.network.graph, recipe.predicting()) {}

  /// The first `count` of the clients' models, which are uninitialised.
  DeviceSpan models(const Recipe& recipe, std::int64_t count);

  Stream& stream;
  Network network;                ///< It predicts, and trains unless the recipe has a cohort.
  std::optional<Network> cohort;  ///< Made when the worker first trains one.
  Buffer weights;                 ///< [Recipe::cohort, Graph::size]
  DeviceArrays payloads;
  DeviceArrays states;  ///< The hooks' copy, so that a job that pauses leaves its sites' as it was.
  std::set<std::size_t> batches_run;  ///< The sizes that the network has set itself up for.
};

using WorkerTask = std::function<void(WorkerContext&)>;

/// Where a model is trained: at a client or, under `central`, at the one place that has all images.
struct Site {
  int client = kServer;
  std::vector<int> owners;  ///< The clients whose images it has.
  std::int64_t images = 0;
  int rank = -1;       ///< The rank that holds the site's state, once it has any.
  int last_round = 0;  ///< The last round in which the site trained.
  DeviceArrays state;
  SavedOptimiser optimiser;
  /// `last_round` and `state` as they were in the run's best round, under personal models.
  int best_round = 0;
  DeviceArrays best_state;
  /// An update that was trained ahead of its arrival: in which round, or 0, and with what loss.
  int early_round = 0;
  double early_loss = 0;
  DeviceArrays early;

  [[nodiscard]] bool trained() const { return last_round > 0; }
};

/// A run's sites. The round loop sees site i as its client i.
std::vector<Site> sites_of(const GraphPlan& plan, const MethodRun& run);

/// A span within one of the plan's shards.
struct ShardPart {
  int shard;
  std::span<const std::int32_t> samples;
};
/// A table's rows are scaled and uploaded now, since their scaling differs from shard to shard.
JobSamples samples_for(std::span<const ShardPart> parts, const GraphPlan& plan,
                       const NetworkJobs& jobs, int size, Stream& stream);

/// Models are named by their site's index, or by this.
inline constexpr int kGlobalModel = -1;

struct SiteResult {
  double loss = 0;
  Health health = Health::ok;
  double seconds = 0;
};

/// What one evaluation job gives.
struct EvaluatedPiece {
  std::vector<float> probabilities;  ///< Only the job's rank has these until the job has ended.
  bool ended = false;
};

/// Every rank makes the same calls, except for those that take a WorkerContext: workers make those,
/// several at a time, for a site with state on its rank alone.
struct GraphRun {
  GraphRun(const GraphPlan& study, Batch& federation, const Recipe& clients);

  /// Takes over the round that the batch has begun.
  void begin_round();
  /// `ranks` has a rank for each job. A site that has state stays on its rank.
  void open_round(std::span<const int> ranks, Executor& executor);
  /// Runs those jobs, which are at most a cohort. Gives nothing if it paused. See
  /// graph_training.cpp.
  std::optional<std::vector<SiteResult>> train(std::span<const std::size_t> cohort,
                                               WorkerContext& worker, const NetworkJobs& jobs,
                                               const Pause& pause,
                                               const std::function<void(const Site&)>& after_epoch);
  /// Takes a job's result, on every rank.
  void end_job(std::size_t job, SiteResult result);
  /// Jobs of one kind may share a cohort.
  [[nodiscard]] double kind_of(std::size_t job) const {
    return turns[job].trains ? batch.rate_factor(turns[job].version) : -1;
  }
  /// Adds the jobs' results to the report and to the batch's health, once all have ended.
  void count_results();
  [[nodiscard]] std::vector<ClientReport> client_reports() const;

  /// Takes the round's validation score, and keeps the models if it is the best so far. Returns
  /// whether the run's patience has run out. After a resume, it may get the same round again.
  bool validate(double score, Executor& executor);
  /// Calls `each(index in MethodRun::evaluated, model)` for the scores that this round is to have.
  void for_each_score(const std::function<void(int, int)>& each) const;
  [[nodiscard]] std::vector<int> final_models() const;
  /// Gives that model to the worker's network.
  void load(int model, WorkerContext& worker) const;

  // For checkpoints: see graph_checkpoint.cpp.
  /// The position is all but the arrays. It is small, and every rank knows it.
  void position_fields(Archive& archive);
  /// Lists the work of saving this rank's arrays or, after `open_round`, of restoring them.
  void array_tasks(Executor& executor, bool restoring, std::vector<WorkerTask>& tasks);

  const GraphPlan& plan;
  const MethodRun& run;
  Batch& batch;
  const Recipe& recipe;
  const LocalWork work;
  std::string prefix;  ///< What the names of its checkpoint files begin with.
  std::vector<Site> sites;
  RoundReport report;  ///< Its totals carry on from round to round.

  // The best round so far, which is RoundReport::best_round.
  double best_score = -HUGE_VAL;
  DeviceArrays best_server;  ///< The global model, and then the strategy's server state.
  bool stopped_early = false;
  bool shows_best = false;  ///< Scores and final models are from now on those of that round.

  // The round under way.
  std::vector<Turn> turns;  ///< A job is an index into it, and its `client` is a site.
  std::vector<std::optional<SiteResult>> results;  ///< One for each job.
  std::map<std::size_t, PausedJob> own_jobs;       ///< This rank's.
  std::vector<EvaluatedPiece> pieces;
  std::size_t pieces_listed = 0;     ///< How many have been made into jobs, or passed over.
  std::size_t pieces_collected = 0;  ///< How many have gone into the report.
  bool resumed = false;              ///< Whether its arrays are yet to be restored.

 private:
  [[nodiscard]] DeviceSpan global() const;
  /// `weights` must hold the global model, and become the site's own.
  [[nodiscard]] ClientContext client_context(const Site& site, DeviceSpan weights, Stream& stream,
                                             ClientReport& own) const;
  struct Cohort;
  [[nodiscard]] LocalTraining local_training(const Turn& turn, JobSamples& samples) const;
  void begin_clients(Cohort& cohort, WorkerContext& worker);
  void call_hook(void (Strategy::*hook)(ClientContext&) const, Cohort& cohort) const;
  bool train_passes(Cohort& cohort, Network& network, std::span<const LocalTraining> trainings);
  std::vector<SiteResult> deliver(std::span<const std::size_t> jobs, WorkerContext& worker);
  void warm_up(const Site& site, WorkerContext& worker, JobSamples& samples) const;
  [[nodiscard]] JobSamples training_samples(const Site& site, const NetworkJobs& jobs,
                                            Stream& stream) const;
  [[nodiscard]] std::vector<NamedArray> best_server_arrays() const;
  [[nodiscard]] bool has_own_model(const Site& site) const {
    return shows_best ? site.best_round > 0 : site.trained();
  }
  [[nodiscard]] std::vector<SiteResult> send(Cohort& cohort, WorkerContext& worker);
  void add_arrivals(std::span<const std::size_t> jobs, WorkerContext& worker);
  [[nodiscard]] std::vector<int> trained_sites() const;
  [[nodiscard]] std::vector<int> models_for(const EvaluatedShard& shard) const;
  [[nodiscard]] std::string name_in_round(std::string_view part) const;
};

/// GraphRun::prefix, for a run that may not have started.
inline std::string prefix_of(const Batch& batch) {
  return "run/" + std::to_string(batch.index) + '/';
}
/// Where a run that has ended keeps its state, if it is extendable. Its rounds and a '/' follow.
inline std::string ended_prefix_of(std::size_t run) { return "ended/" + std::to_string(run) + '/'; }

}  // namespace fedbench
