// The strategies study's tables in the record. A *run* is one method, with one value of each of its
// hyperparameters, on one distribution, under one filter, in one repeat. Its *axes* are the columns
// run (its number), method, model, distribution, filter, repeat, and one for each hyperparameter.
#pragma once

#include <string_view>

namespace fedbench::strategies {

/// The axes, round, client, split, single_class, and metric_columns. A "train" row has only n and
/// the loss. Client -1 has all the clients' images together, or the outsiders'; under `local` each
/// client has an "outsider" row instead.
inline constexpr std::string_view kRounds = "rounds";
/// The columns of "rounds", for each run's last round, without the "train" rows.
inline constexpr std::string_view kFinal = "final";
/// The axes, round (the last), status, and under DP-FedAvg epsilon and delta: each finished run.
inline constexpr std::string_view kRuns = "runs";
/// The axes, client, and the columns of "models": every final model. "models" has just the one that
/// `fedbench predict --run` takes unless told otherwise.
inline constexpr std::string_view kWeights = "weights";
/// distribution, repeat, client, split, image: where each image went.
inline constexpr std::string_view kAssignment = "assignment";

// Measurements, outside the digest.
/// The axes, fit_seconds, training_seconds, bytes_to_server, bytes_to_clients: each finished run.
inline constexpr std::string_view kCosts = "costs";
/// image, name, label, source, group, quality, quality_from, quality_score: all the data.
inline constexpr std::string_view kImages = "images";

/// The filter that leaves Reject images out of training.
inline constexpr std::string_view kRejectFilter = "reject";

}  // namespace fedbench::strategies
