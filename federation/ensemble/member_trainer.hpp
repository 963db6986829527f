// Clients, their images and their models, spread over the ranks. A study says which jobs to run;
// this places them, brings them what they need, runs them, and tells every rank what came out.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "federation/ensemble/ensemble.hpp"
#include "federation/ensemble/member_directory.hpp"
#include "federation/ensemble/prediction_cache.hpp"
#include "federation/trainers/image_cache.hpp"
#include "federation/trainers/local_training.hpp"
#include "federation/trainers/paused_job.hpp"
#include "models/architectures.hpp"
#include "mpi/collectives.hpp"
#include "mpi/placement.hpp"
#include "record/weight_store.hpp"
#include "runtime/phase_log.hpp"
#include "runtime/worker_pool.hpp"

namespace fedbench {

struct FederatedModel {
  ModelSpec spec;
  Graph graph;
  TrainingOptions training;
};

/// What decides the results. It is the same on every rank.
struct EnsemblePlan {
  DatasetIndex dataset;
  std::vector<SampleIndices> shards;
  int clients = 1;
  std::vector<FederatedModel> models;
  EarlyStopping stopping;
  StreamOptions stream_options;
};

/// What decides only how long they take.
struct Resources {
  int threads = 1;       ///< On the CPU.
  int jobs_per_gpu = 8;  ///< At most.
  std::size_t member_bytes = 0;
  std::filesystem::path scratch;
  std::string collectives = "auto";
};

struct TrainingJob {
  int client = kServer;
  Member start;
  Shards train;
  Shards selection;  ///< For early stopping.
  Shards scored;     ///< The trained member goes in the score book for these and for `selection`.
  RandomKey key;
};

/// Proportional to the time that a job takes if it does not stop early.
double job_cost(const EnsemblePlan& plan, const TrainingJob& job);
/// Of one rank.
int worker_count(const EnsemblePlan& plan, const Resources& resources, const DeviceInfo& device,
                 int ranks_on_device);

struct Trained {
  Ensemble model;  ///< The trained member alone, or nothing if it diverged in its first epoch.
  int epochs = 0;
  int rank = 0;
  double seconds = 0;
};

/// Every rank makes the same calls with the same arguments, and gets the same results, whatever the
/// number of ranks and workers. An InputError on one rank is thrown on all.
///
/// `train` and `predict` take checkpoints. After `restore`, the call that was under way is to be
/// made again, and goes on from where it was.
class MemberTrainer {
 public:
  /// The arguments but for the resources must outlive it.
  MemberTrainer(const EnsemblePlan& plan, const Resources& resources, const World& world,
                Device& device, PhaseLog& phases, Checkpointer& checkpoints);

  /// Such as "Rank 0 runs 2 jobs at a time. Collectives: MPI."
  [[nodiscard]] std::string description() const;
  [[nodiscard]] const PredictionCache& scores() const { return scores_; }
  [[nodiscard]] double cost(const TrainingJob& job) const { return job_cost(plan_, job); }

  /// A member for each model of the plan. One worker of one rank calls `make(model)`.
  std::vector<Member> create(const std::function<std::vector<float>(int)>& make);
  /// Decodes the images that `train` would, which finds any that is unreadable.
  void load_images(std::span<const TrainingJob> jobs);
  /// Workers call `advance` with each further fraction of this rank's work that is done.
  std::vector<Trained> train(std::span<const TrainingJob> jobs,
                             const std::function<void(double)>& advance);
  /// Completes the score book for these members and shards. No member moves.
  void predict(const Ensemble& ensemble, const Shards& shards);
  /// One member for each model: the exact weighted average of the ensemble's, with their weights'
  /// sum. Empty if an average diverges.
  Ensemble average(const Ensemble& ensemble);
  /// Writes each member as a safetensors file, and returns the files' hashes.
  std::vector<std::string> save(const Ensemble& ensemble, const WeightStore& files);
  /// Drops every member that is in none of these.
  void keep_only(std::span<const Ensemble> ensembles);

  /// Adds the members, their scores and the jobs under way to a checkpoint. The members from
  /// `create` are left out, and are to be made again.
  void save_state();
  void restore_state();

 private:
  static constexpr int kEnded = -1;
  struct Assignment {
    int rank;  ///< Or kEnded, for a job that a checkpoint has the outcome of.
    int model;
    double cost;
  };
  /// What a job tells the other ranks.
  struct Outcome {
    std::string hash;
    int epochs = 0;
    double seconds = 0;
    Shards shards;
    std::vector<std::vector<float>> probabilities;  ///< Of member `hash`, on each of `shards`.
  };
  struct Work {
    /// Gives nothing if it paused.
    std::function<std::optional<Outcome>(std::size_t job, Worker& worker)> run;
    /// Called on every rank.
    std::function<void(std::size_t job, const Outcome& outcome)> ended = [](auto, auto&) {};
    std::function<bool(std::size_t job)> begun = [](auto) { return false; };
    Pause pause;
  };
  /// A training job between two calls.
  struct JobProgress {
    LocalProgress training;
    double seconds = 0;
    /// For each selection shard, as far as they go.
    std::vector<std::vector<float>> latest;
    /// The best epoch's for those, and then for the job's other shards.
    std::vector<std::vector<float>> best;
  };
  using ImageNeeds = std::map<int, std::set<int>>;  ///< The shards wanted at each input size.

  [[nodiscard]] const Graph& graph(int model) const { return plan_.models[model].graph; }
  [[nodiscard]] std::vector<Assignment> assign(std::span<const TrainingJob> jobs) const;
  [[nodiscard]] std::vector<Assignment> assign_to_holders(const Ensemble& ensemble) const;
  void load(const ImageNeeds& needs);
  void run(const std::string& phase, std::vector<Assignment> jobs, const Work& work);
  void share(std::span<Assignment> jobs, std::span<const std::optional<Outcome>> own,
             const Work& work);
  Network& load(const Member& member, Worker& worker) const;
  /// Completes `probabilities`, which has a list for each shard. Returns false if it paused.
  bool predict_each(Network& network, const Shards& shards,
                    std::vector<std::vector<float>>& probabilities) const;
  std::optional<Outcome> train_one(const TrainingJob& job, PausedJob& paused, Worker& worker,
                                   const std::function<void(double)>& advance);
  static Snapshot snapshot_of(const JobProgress& progress, Network& network);
  static JobProgress restore_job(const Snapshot& state, Network& network);
  void restore_members(const Snapshot& state);
  MemberId keep(int model, std::vector<float> weights);
  std::vector<float> average_weights(const Ensemble& members, double total_weight);

  const EnsemblePlan& plan_;
  const World& world_;
  PhaseLog& phases_;
  Checkpointer& checkpoints_;
  std::unique_ptr<Stream> stream_;
  ChosenCollectives server_;
  MemberStore store_;
  MemberDirectory directory_;
  PredictionCache scores_;
  ImageCache images_;
  WorkerPool workers_;
  std::set<MemberId> created_;

  // The calls to `train` that have returned, and the state of the next.
  std::int64_t trainings_ = 0;
  std::map<std::size_t, Trained> trained_;     ///< The jobs that have ended.
  std::map<std::size_t, PausedJob> own_jobs_;  ///< This rank's.
};

}  // namespace fedbench
