// The trainer of stored clients on the graph engine: a job is one client's round, or a cohort's.
#pragma once

#include <deque>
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
  [[nodiscard]] bool extends(const Batch& batch) const override;
  [[nodiscard]] bool is_extendable() const override {
    return std::ranges::any_of(plan_.runs, &MethodRun::extendable);
  }

 private:
  void declare_needs(const Batches& batches);
  [[nodiscard]] const NetworkPlan& network_of(const Batch& batch) const {
    return plan_.networks[plan_.runs[batch.index].network];
  }
  /// The worker's context for the run's graph, with whichever optimiser it has.
  static WorkerContext& context_to_predict(Worker& worker, const GraphRun& run);
  /// The prefix of the state that the batch's run left when it ended, or nothing.
  [[nodiscard]] std::string ended_state(const Batch& batch) const;
  /// Lists the work of saving this rank's share of a run, or of restoring its arrays.
  void add_checkpoint_tasks(GraphRun& run, bool restoring, std::vector<Task>& tasks);
  /// A job on one of a run's models: at the model's site, or else wherever `client`'s images are.
  static ImageJob job_on(const GraphRun& run, int model, int client, double cost);
  /// A client's round, to be placed.
  ImageJob client_job(GraphRun& run, std::size_t job);
  /// Joins the placed jobs of a run's clients that have not ended into cohorts, rank by rank.
  void add_training_jobs(GraphRun& run, std::span<ImageJob> placed);
  void define_training(ImageJob& training, GraphRun& run, const std::vector<std::size_t>& cohort);
  void add_evaluation_jobs(GraphRun& run, std::vector<ImageJob>& jobs);
  void collect_scores(GraphRun& run) const;
  /// Evaluates the healthy ones among those runs.
  void score(const std::vector<GraphRun*>& runs);
  void keep_ended_states();
  void save_final_models();

  const GraphPlan& plan_;
  GraphHooks hooks_;
  Executor& executor_;
  double budget_;
  std::deque<WeightLayout> layouts_;  ///< One for each network.
  int clients_ = 0;                   ///< The most that a run has.
  /// By network, Protocol::sgd_rate, DP-SGD's clip, cohort and prediction batch.
  std::map<std::tuple<int, float, float, int, int>, Recipe> recipes_;
  std::vector<const Recipe*> recipe_of_run_;
  std::optional<Reducer> reducer_;  ///< None in a dry run.
  std::optional<NetworkJobs> jobs_;
  std::map<int, GraphRun> runs_;                      ///< The runs under way, by their index.
  std::pair<int, std::vector<float>> start_{-1, {}};  ///< The last starting weights that were made.
  std::vector<ImageJob> training_;  ///< The open round's jobs that have not ended.
  double own_cost_ = 0;             ///< This rank's part of those.
};

}  // namespace fedbench
