// The batched trainer on stored clients. A pack is a batch of whole federations that lives on one
// worker, and goes through the round loop there with no message.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "federation/metrics/binary_metrics.hpp"
#include "federation/trainers/mlp_cohort.hpp"
#include "runtime/executor.hpp"

namespace fedbench {

struct LabelledRows {
  std::vector<float> features;       ///< [rows, inputs]
  std::vector<std::int32_t> labels;  ///< 0 or 1. The maker flips those of faulty clients.
};

struct SmallFederation {
  /// The federation's clients are StoredClients, with adjacent ranges of the data's rows.
  Federation federation;
  int protocol = 0;     ///< An index into the plan's protocols.
  int data = 0;         ///< The argument for PackedPlan::make_data.
  RowRange test;        ///< The data's last rows.
  RandomKey start_key;  ///< Seeds the first weights.

  [[nodiscard]] const std::vector<RowRange>& clients() const {
    return static_cast<const StoredClients&>(*federation.clients).rows;
  }
};

struct PackedPlan {
  MlpPlan mlp;
  /// Training without federation is `fedavg` at one client, for one round of many epochs.
  std::vector<Protocol> protocols;
  std::vector<std::string> labels;  ///< What a dry run calls each protocol.
  std::vector<SmallFederation> federations;
  /// A patient is called positive above it. Without one, that is the model's mean probability on
  /// its training rows, which needs a sum and a count from each client. For a calibrated model it
  /// is the prevalence, at which Youden's index is highest.
  std::optional<float> threshold = 0.5F;
  /// Called from any thread, once by each pack that needs the data.
  std::function<LabelledRows(int data)> make_data;

  /// The rows whose probabilities set the threshold: none, or all the clients'.
  [[nodiscard]] RowRange threshold_rows(const SmallFederation& federation) const;
  /// The optimiser steps of so many rows in all its rounds.
  [[nodiscard]] double steps(const SmallFederation& federation, std::int64_t rows) const;
  /// The steps of all its clients, if all report in every round.
  [[nodiscard]] double planned_steps(const SmallFederation& federation) const;
};

struct FederationOutcome {
  std::vector<BinaryScore> scores;  ///< After each round. Once it is not healthy, it stays so.
  std::vector<float> weights;       ///< The last round's parameters; NaN unless it is healthy.
  std::int64_t client_steps = 0;    ///< The optimiser steps that were run.
  std::vector<Usage> usage;         ///< After each round, if the protocol is timed.
  bool paused = false;
  /// While paused: the strategy's server arrays, its clients', and the versions under way.
  std::vector<float> state;

  [[nodiscard]] bool finished() const { return !scores.empty() && !paused; }
  void serialize(auto& archive) { archive(scores, weights, client_steps, usage, paused, state); }
};

/// Runs the plan's federations `members`, which share a protocol and have had the same rounds, on
/// from their places in `outcomes`, until they end or pause. After each round, `advance` is told of
/// that round's planned steps.
WorkDone run_pack(const PackedPlan& plan, std::span<const int> members, Stream& stream,
                  std::span<FederationOutcome> outcomes, const std::function<void(double)>& advance,
                  const Pause& pause = {});

}  // namespace fedbench
