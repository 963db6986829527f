// What the graph trainer is asked for, and what it reports: runs of networks, each one federation.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "datasets/tables/pooled_scaling.hpp"
#include "federation/simulation/batch.hpp"
#include "federation/trainers/network_jobs.hpp"
#include "record/table.hpp"

namespace fedbench {

struct EvaluatedShard {
  int shard = 0;
  int client = kServer;  ///< Whose images they are; kServer for the external test set.
  bool along_way =
      false;  ///< Evaluated every MethodRun::evaluate_every rounds, not only at the end.
};

struct MethodRun {
  Protocol protocol;
  std::vector<int> train;  ///< For each client, the shard that it trains on, which may be empty.
  std::vector<EvaluatedShard> evaluated;
  int start = 0;  ///< The argument for the plan's starting weights.
  /// Seeds image order, dropout, sampling and noise. Runs with one key see the same batches.
  RandomKey key;
  int evaluate_every = 1;  ///< The protocol's rounds between evaluations; 0 for never.
  /// `local` and `central` restart their optimiser in each round, as a strategy's clients do.
  bool restart_optimiser = false;
  int network = 0;  ///< An index into the plan's networks.
  /// The run's result is the round that GraphHooks::validate scores highest, and not the last.
  bool keeps_best = false;
  int patience = 0;  ///< With `keeps_best`: it stops so many rounds after the best, or never if 0.
  /// Its last state stays in the checkpoint, so that a plan with more rounds can go on from it.
  bool extendable = false;
};

/// A client's shard is evaluated with that client's own model, where the method has one. The
/// external test set is evaluated with the global model or, under `local`, once with each client's.
struct ShardScore {
  int evaluated = 0;                 ///< An index into MethodRun::evaluated.
  int model = kServer;               ///< The client whose own model this is, or kServer.
  std::vector<float> probabilities;  ///< [the shard's images, classes]; all NaN unless healthy.
};

struct SavedModel {
  int client = kServer;
  std::string hash;
};

/// All but the times are the same on any number of ranks and workers.
struct RoundReport {
  int run = 0;              ///< The run's index in the plan.
  int round = 1;            ///< The aggregation, from 1.
  int completed_round = 0;  ///< See Batch::completed_round.
  /// The run's last report: it has the scores of every shard, and the models.
  bool last = false;
  /// Unless it is `ok`, the run ends here and saves no model. Under `local`, one client's
  /// divergence ends it for all.
  Health health = Health::ok;
  std::vector<ClientReport> trained;  ///< The clients that reported in this round, in order.
  std::vector<ShardScore> scores;
  /// Under `keeps_best`, `scores` has only the shards along the way. The last report then has every
  /// shard's scores here, and they and the models are those of `best_round`.
  std::vector<ShardScore> best_scores;
  int best_round = 0;              ///< One of the protocol's rounds.
  std::vector<SavedModel> models;  ///< The global one, if any, and then the clients' own.

  // These cover the run so far.
  Usage usage;                  ///< Unless the protocol is timed, it has only the bytes.
  double training_seconds = 0;  ///< Summed over the clients.
  /// The time with clients side by side: each round's slowest client, plus the aggregation.
  double fit_seconds = 0;
};

/// The values of a data set that is a table. A job scales the rows that it needs.
struct TableRows {
  std::vector<double> values;                        ///< [samples, features]
  std::vector<std::vector<ColumnScaling>> scalings;  ///< Each is [features].
  std::vector<std::vector<int>> scalings_of_shard;   ///< One for all its samples, or one for each.
};

struct GraphPlan {
  DatasetIndex dataset;
  std::vector<SampleIndices> shards;  ///< The lists of images that runs name.
  std::vector<NetworkPlan> networks;
  Reduction reduction = Reduction::exact;
  std::vector<MethodRun> runs;
  TableRows table;  ///< Empty for images.
};

/// The samples that each of a run's clients trains on.
inline std::vector<std::int64_t> client_sizes(const GraphPlan& plan, const MethodRun& run) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(run.train.size());
  for (const int shard : run.train) sizes.push_back(std::ssize(plan.shards[shard]));
  return sizes;
}

/// The same over all runs.
inline std::vector<std::int64_t> client_sizes(const GraphPlan& plan) {
  std::vector<std::int64_t> sizes;
  for (const MethodRun& run : plan.runs)
    std::ranges::copy(client_sizes(plan, run), std::back_inserter(sizes));
  return distinct(sizes);
}

struct GraphHooks {
  /// Graph::size values for MethodRun::start, the same on every rank.
  std::function<std::vector<float>(int start)> starting_weights;
  /// Stores a final model, and returns its hash. Workers call it, several at a time.
  std::function<std::string(const Graph&, std::span<const float> weights)> save;
  /// Every rank calls it, for each run in each round.
  std::function<void(const RoundReport&)> report;
  /// For runs that keep their best round: how good the report's `scores` are. NaN is never the
  /// best.
  std::function<double(const RoundReport&)> validate;
};

}  // namespace fedbench
