// Trains, evaluates and averages an ensemble's members, each of which stays on the rank that made
// it until a job needs it elsewhere.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "federation/ensemble/ensemble.hpp"
#include "federation/ensemble/member_directory.hpp"
#include "federation/ensemble/prediction_cache.hpp"
#include "federation/trainers/local_training.hpp"
#include "federation/trainers/network_jobs.hpp"
#include "models/architectures.hpp"
#include "record/weight_store.hpp"
#include "runtime/paused_job.hpp"

namespace fedbench {

struct FederatedModel : NetworkPlan {
  ModelSpec spec;
};

/// What decides the results. It is the same on every rank.
struct EnsemblePlan {
  DatasetIndex dataset;
  std::vector<SampleIndices> shards;
  int clients = 1;
  std::vector<FederatedModel> models;
  LocalWork work;    ///< The most that a job trains.
  int patience = 1;  ///< See LocalTraining::patience.

  [[nodiscard]] double images_in(const Shards& some) const;
};

struct TrainingJob {
  int client = kServer;
  Member start;
  Shards train;
  Shards selection;  ///< The shards whose loss decides early stopping.
  Shards evaluated;  ///< The trained member's predictions are cached for these and for `selection`.
  RandomKey key;
  double copies = 1;       ///< How many jobs it stands for in a dry run.
  double rate_factor = 1;  ///< See Network::scale_rate.
};

struct Trained {
  Ensemble model;  ///< The trained member alone, or nothing if it diverged in its first epoch.
  int epochs = 0;
  int rank = 0;
  double seconds = 0;
};

/// Every rank makes the same calls with the same arguments, and gets the same results, whatever the
/// number of ranks and workers. A dry run calls only `cost`, `train` and `expect_predictions`.
///
/// `train` and `predict` take checkpoints. After `restore`, the call that was under way is to be
/// made again, and goes on from where it was.
class MemberTrainer {
 public:
  /// A rank keeps `member_bytes` of members in memory. No call has more than `most_jobs` jobs. The
  /// plan and the executor must outlive it.
  MemberTrainer(const EnsemblePlan& plan, std::size_t member_bytes, double most_jobs,
                Executor& executor);

  [[nodiscard]] const PredictionCache& scores() const { return scores_; }
  /// Proportional to the time that a job takes if it does not stop early.
  [[nodiscard]] double cost(const TrainingJob& job) const;

  /// A member for each model of the plan. One worker of one rank calls `make(model)`.
  std::vector<Member> create(const std::function<std::vector<float>(int)>& make);
  std::vector<Trained> train(std::span<const TrainingJob> jobs);
  /// Completes the cached predictions for these members and shards. A member goes to other ranks
  /// where its holders would have more than their share of the work.
  void predict(const Ensemble& ensemble, const Shards& shards);
  /// The same in a dry run, for a member of each of these models. Each stands for `copies`.
  void expect_predictions(std::span<const Member> members, const Shards& shards, double copies);
  /// One member for each model: the exact weighted average of the ensemble's, with their weights'
  /// sum. Empty, with the reason in `health`, if one cannot be had.
  Ensemble average(const Ensemble& ensemble, Health& health);
  /// Writes each member as a safetensors file, and returns the files' hashes.
  std::vector<std::string> save(const Ensemble& ensemble, const WeightStore& files);
  /// Drops every member that is in none of these.
  void keep_only(std::span<const Ensemble> ensembles);

  /// Adds the members, their predictions and the jobs under way to a checkpoint. The members from
  /// `create` are left out, and are to be made again.
  void save_state();
  void restore_state();

 private:
  /// What a job tells the other ranks.
  struct Outcome {
    std::string hash;
    int epochs = 0;
    double seconds = 0;
    Shards shards;
    std::vector<std::vector<float>> probabilities;  ///< Member `hash`'s, on each of `shards`.

    void serialize(auto& archive) { archive(hash, epochs, seconds, shards, probabilities); }
  };

  /// A training job between two calls.
  struct JobProgress {
    LocalProgress training;
    /// The probabilities on each selection shard, as far as they go.
    std::vector<std::vector<float>> latest;
    /// The best epoch's on those, and then on the job's other shards.
    std::vector<std::vector<float>> best;

    void fields(Archive& archive, Network& network);
  };

  /// Part of a shard, which one job predicts with one member.
  struct Piece {
    int member;
    int shard;
    std::span<const std::int32_t> samples;
    std::vector<float> probabilities = {};
  };

  void add_pieces(std::vector<Piece>& pieces, int member, int model, const Shards& shards) const;
  [[nodiscard]] ImageJob prediction_job(const Piece& piece, int model) const;
  [[nodiscard]] const Graph& graph(int model) const { return plan_.models[model].graph; }
  [[nodiscard]] ImageJob job_for(int model, JobCost placement, const Shards& shards = {}) const;
  /// A job for each member, on a rank that holds it.
  [[nodiscard]] std::vector<ImageJob> jobs_at_holders(const Ensemble& ensemble) const;
  [[nodiscard]] Work expected_work(const TrainingJob& job) const;
  void cache(Outcome& outcome);
  Network& load(const Member& member, Worker& worker) const;
  /// Completes `probabilities`, which has a list for each shard. Returns false if it paused.
  bool predict_each(Network& network, const Shards& shards,
                    std::vector<std::vector<float>>& probabilities, Stream& stream) const;
  std::optional<Outcome> train_one(const TrainingJob& job, PausedJob& paused, Worker& worker,
                                   double share);
  /// `members` has the id and the size of each.
  void state_fields(Archive& archive, std::vector<std::pair<MemberId, std::size_t>>& members);
  MemberId keep(int model, std::vector<float> weights);
  std::vector<float> average_weights(const Ensemble& members, double total_weight, Health& health);

  const EnsemblePlan& plan_;
  Executor& executor_;
  MemberStore store_;
  MemberDirectory directory_;
  PredictionCache scores_;
  NetworkJobs jobs_;
  std::vector<double> flop_costs_;  ///< Each model's time for a FLOP, in any unit.
  std::set<MemberId> created_;

  // The calls to `train` that have returned, and the state of the next.
  std::int64_t trainings_ = 0;
  std::map<std::size_t, Trained> trained_;     ///< The jobs that have ended.
  std::map<std::size_t, PausedJob> own_jobs_;  ///< This rank's.
};

}  // namespace fedbench
