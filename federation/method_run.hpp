// One method trained on one federation: what the round loop is asked for, and what it reports.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "federation/aggregation/privacy.hpp"
#include "federation/strategies/methods.hpp"
#include "kernels/random.hpp"
#include "mpi/placement.hpp"

namespace fedbench {

/// A client with no training image never takes part.
struct Participation {
  /// The share of the clients that a round invites, rounded down, but at least one.
  double sampling = 1;
  double dropout = 0;  ///< The chance that an invited client does not report.
};

/// What one client does wrong in every round of a strategy. In the baselines only labels flip.
struct ClientFault {
  int client = 0;
  bool flip_labels = false;  ///< It trains on class (classes - 1 - label).
  float scale = 1;           ///< Multiplies its change to the trainable weights.
};

struct ScoredShard {
  int shard = 0;
  int client = kServer;    ///< Whose images they are; kServer for outsiders'.
  bool along_way = false;  ///< Scored every MethodRun::score_every rounds too, not only at the end.
};

struct MethodRun {
  std::string method;               ///< A name from methods().
  Hyperparameters hyperparameters;  ///< Those left out take the method's defaults.
  std::vector<int> train;           ///< For each client, the shard that it trains on.
  std::vector<ScoredShard> scored;
  int start = 0;  ///< Which starting weights.
  /// For the order of images, dropout and sampling. Runs with one key see the same batches.
  RandomKey key;
  /// `fedsgd` runs rounds * epochs rounds of one epoch, and `initial` one round of none.
  int rounds = 1;
  int epochs = 1;
  int score_every = 1;  ///< In units of `epochs` epochs; 0 for never.
  Participation participation;
  std::vector<ClientFault> faults;
  PrivacyOptions privacy;  ///< Like `participation`, it does not apply to the baselines.
  /// `local` and `central` restart their optimiser in each round, as a strategy's clients do.
  bool restart_optimiser = false;
  float sgd_rate = 0;  ///< Above 0, its clients take plain SGD in place of the plan's optimiser.
};

/// The number of rounds that the run reports, unless it diverges.
int rounds_of(const MethodRun& run);
/// Throws InputError for settings that the method cannot run with. `images` is the size of each
/// client's training shard.
void check_run(const MethodRun& run, const std::vector<std::int64_t>& images);

struct Attendance {
  int invited = 0;
  std::vector<std::int32_t> reporting;  ///< In ascending order; there may be none.
};
/// Who takes part in a round of a strategy. It follows from the run's key alone.
Attendance attendance(const MethodRun& run, std::span<const std::int64_t> images, int round);

struct ClientTraining {
  int client = kServer;  ///< kServer for `central`.
  std::int64_t images = 0;
  double loss = 0;  ///< The mean over its last epoch, without any proximal term.
};

/// A client's shard is scored by that client's own model, where the method has one. Outsiders are
/// scored by the global model or, under `local`, once by each client's.
struct ShardScore {
  int scored = 0;                    ///< Its place in MethodRun::scored.
  int model = kServer;               ///< The client whose own model this is, or kServer.
  std::vector<float> probabilities;  ///< [the shard's images, classes]; all NaN if diverged.
};

struct SavedModel {
  int client = kServer;
  std::string hash;
};

/// All but the times are the same on any number of ranks and workers.
struct RoundReport {
  int run = 0;    ///< Its place in the plan.
  int round = 1;  ///< From 1.
  /// The run's last report: it has the scores of every shard, and the models.
  bool last = false;
  /// An update was not finite or could not be summed, or a final score is not finite. The run ends
  /// here, and saves no model. Under `local`, one client's divergence ends it for all.
  bool diverged = false;
  std::vector<ClientTraining> trained;  ///< By client: those that reported in this round.
  std::vector<ShardScore> scores;
  std::vector<SavedModel> models;  ///< The global one, if any, and then the clients' own.

  // These cover the run so far.
  /// What a real federation would send as float32, whatever the ranks exchange.
  std::int64_t bytes_to_server = 0;
  std::int64_t bytes_to_clients = 0;
  double training_seconds = 0;  ///< Summed over the clients.
  /// With the clients side by side: each round's slowest client, plus the aggregation.
  double fit_seconds = 0;
};

}  // namespace fedbench
