// Independent federations of one small network, run in step with each other on one stream, so that
// their clients fill the batched trainer. No bit of a result depends on what shares its pack.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "federation/aggregation/privacy.hpp"
#include "federation/metrics/binary_metrics.hpp"
#include "federation/strategies/server_optimiser.hpp"
#include "kernels/device.hpp"
#include "models/pause.hpp"
#include "runtime/phase_log.hpp"

namespace fedbench {

struct LabelledRows {
  std::vector<float> features;       ///< [rows, inputs]
  std::vector<std::int32_t> labels;  ///< 0 or 1
};

struct RowRange {
  std::int32_t first = 0;
  std::int32_t count = 0;
};

/// What the federations of one pack have in common. Training without federation is one round of
/// many epochs at one client.
struct Course {
  MlpSchedule schedule;  ///< Of each round.
  int rounds = 1;
  PrivacyOptions privacy;
};

struct SmallFederation {
  int course = 0;  ///< Its place in the plan, as is the server's.
  int server = 0;
  int data = 0;                   ///< For PackedPlan::make_data.
  std::vector<RowRange> clients;  ///< They weigh by their rows, and one with none sits out.
  RowRange test;                  ///< The data's last rows.
  RandomKey start_key;            ///< For the first weights.
  RandomKey key;                  ///< For all else.
};

struct PackedPlan {
  MlpShape shape;
  std::vector<Course> courses;
  std::vector<ServerOptimiser> servers;
  std::vector<SmallFederation> federations;
  /// A patient is called positive above it. Without one, that is the model's mean probability on
  /// its training rows, which needs a sum and a count from each client. For a calibrated model it
  /// is the prevalence, at which Youden's index is highest.
  std::optional<float> threshold = 0.5F;
  /// Called from any thread, once by each pack that needs the data.
  std::function<LabelledRows(int data)> make_data;

  /// The rows whose probabilities set the threshold: none, or all the clients', which are adjacent.
  [[nodiscard]] RowRange threshold_rows(const SmallFederation& federation) const;
  /// Those and the test rows.
  [[nodiscard]] std::int64_t scored_rows(const SmallFederation& federation) const {
    return std::int64_t{threshold_rows(federation).count} + federation.test.count;
  }
  /// The optimiser steps that so many rows take in one round of a course.
  [[nodiscard]] std::int64_t round_steps(int course, std::int64_t rows) const;
  /// Of all its clients in all rounds, if none drops out.
  [[nodiscard]] double planned_steps(const SmallFederation& federation) const;
};

struct FederationOutcome {
  std::vector<BinaryScore> scores;  ///< After each round. Once diverged, it stays so.
  std::vector<float> weights;       ///< The last round's parameters; NaN if it diverged.
  std::int64_t client_steps = 0;    ///< The optimiser steps that were run.
  std::vector<float> moments;       ///< The server's [2, parameters], only while it is paused.

  [[nodiscard]] bool paused() const { return !moments.empty(); }
  [[nodiscard]] bool finished() const { return !scores.empty() && !paused(); }
};

/// Runs the plan's federations `members`, which share a course and have had the same rounds, on
/// from their places in `outcomes`. After each round, `advance` is told of that round's planned
/// steps.
WorkDone run_pack(const PackedPlan& plan, std::span<const int> members, Stream& stream,
                  std::span<FederationOutcome> outcomes, const std::function<void(double)>& advance,
                  const Pause& pause = {});

}  // namespace fedbench
