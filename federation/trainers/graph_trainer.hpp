// The trainer of CNNs: each client's round is one job, on a network that the graph engine compiles.
#pragma once

#include <map>
#include <optional>

#include "federation/simulation/simulation.hpp"
#include "federation/trainers/graph_run.hpp"

namespace fedbench {

/// Each of the plan's runs is a batch of one federation.
class GraphTrainer final : public DistributedTrainer {
 public:
  /// `budget` is that of the Simulation. The plan and the executor must outlive it.
  GraphTrainer(const GraphPlan& plan, GraphHooks hooks, Executor& executor, double budget);

  Batches make_batches() override;
  [[nodiscard]] double bytes(const Batch& batch) const override;
  [[nodiscard]] double work(const Batch& batch) const override;
  void start(Batch& batch) override;
  void open_round(Batches& batches) override;
  void fit(Batches& batches) override;
  void evaluate(Batches& batches) override;
  void save(Batches& active, const Batches& waiting) override;

 private:
  void declare_needs(const Batches& batches);
  /// The worker's context. With null options, whichever network the worker has will do.
  WorkerContext& context_of(Worker& worker, const TrainingOptions* options) const;
  void run_here(const std::vector<WorkerTask>& tasks);
  /// A job on one of a run's models: at the model's site, or else wherever `client`'s images are.
  [[nodiscard]] ImageJob job_on(const GraphRun& run, int model, int client, double cost) const;
  ImageJob training_job(GraphRun& run, std::size_t job);
  void add_evaluation_jobs(GraphRun& run, std::vector<ImageJob>& jobs);
  void collect_scores(GraphRun& run) const;
  void save_final_models();

  const GraphPlan& plan_;
  GraphHooks hooks_;
  Executor& executor_;
  double budget_;
  WeightLayout layout_;
  int clients_ = 0;                           ///< The most that a run has.
  std::map<float, TrainingOptions> options_;  ///< The options for each Protocol::sgd_rate.
  std::optional<Reducer> reducer_;            ///< None in a dry run.
  std::optional<NetworkJobs> jobs_;
  std::map<int, GraphRun> runs_;                      ///< The runs under way, by their index.
  std::pair<int, std::vector<float>> start_{-1, {}};  ///< The last starting weights that were made.
  std::vector<ImageJob> training_;  ///< The open round's jobs that have not ended.
  double own_cost_ = 0;             ///< This rank's part of those.
};

}  // namespace fedbench
