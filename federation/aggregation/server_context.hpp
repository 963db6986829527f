// What a strategy asks of the server, and what it can do there.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "federation/aggregation/device_arrays.hpp"
#include "kernels/server_ops.hpp"
#include "mpi/placement.hpp"

namespace fedbench {

/// The server does not wait for a round's clients, but steps whenever its buffer is full. An update
/// that is t steps old counts rate / (1 + t)^exponent.
struct Asynchrony {
  int buffer = 0;  ///< 0 follows the number of clients.
  double rate = 1;
  double exponent = 0.5;
  /// The server moves towards the client's model, and not by the client's own change.
  bool mixes = false;

  /// The buffer's size, where so many clients train at a time.
  [[nodiscard]] std::int64_t buffer_for(std::int64_t concurrent) const {
    if (buffer > 0) return buffer;
    return std::max(std::min<std::int64_t>(10, (concurrent + 1) / 2), (concurrent + 99) / 100);
  }
};

/// A strategy keeps nothing between calls but the state that it declares here, which starts at
/// zero.
struct StrategyNeeds {
  std::vector<NamedArray> server_state;
  std::vector<NamedArray> client_state;
  /// What a client sends beside its model.
  std::vector<NamedArray> payloads;
  /// Clients train from, and are evaluated with, the model that `personalise` gives them.
  bool personal_models = false;
  /// After its copy of the global model, a client trains the model in its first state, on the same
  /// batches and with an optimiser that it keeps. See ClientContext::own_correction.
  bool trains_own_model = false;
  std::optional<Asynchrony> asynchrony;
  /// The server looks at each client's model, so a round holds them all instead of their sum.
  bool every_model = false;
  int fewest_clients = 1;  ///< The fewest clients that a round may invite.
  double plain_below = 0;  ///< With fewer clients in a round, its rule is a plain mean.
  /// The values that each message has beyond one model, or lacks of it.
  std::int64_t extra_to_server = 0;
  std::int64_t extra_to_client = 0;
  /// Why it cannot work on this model, if it cannot.
  std::string obstacle;

  // Two promises that make small networks fast.
  /// No value's result depends on another's, so one call may have a row for each of many clients or
  /// federations.
  bool elementwise = false;
  /// It overrides none of the client's hooks.
  bool server_only = false;
  /// Its client hooks take a row for each client of a cohort, on every trainer. The global model
  /// and the server's state may then have one row for all, and a correction's reference must be
  /// `global`.
  bool whole_cohorts = false;
};

/// One client's part in a round.
struct ClientReport {
  std::int64_t client = kServer;  ///< kServer for `central`.
  std::int64_t examples = 0;
  /// The mean over its last epoch, without any proximal term. The batched trainer gives none.
  double loss = 0;
  std::int64_t steps = 0;  ///< The optimiser steps that it took.
};

/// The server in one round. Every rank runs it, and must make the same calls.
class ServerContext {
 public:
  virtual ~ServerContext() = default;

  [[nodiscard]] virtual VectorOps ops() const = 0;
  [[nodiscard]] virtual const WeightLayout& layout() const = 0;
  [[nodiscard]] virtual int round() const = 0;
  /// The clients that reported, by number. The list is empty under DP-FedAvg, which hides them, and
  /// on the batched trainer without `every_model`.
  [[nodiscard]] virtual std::span<const ClientReport> reports() const = 0;
  [[nodiscard]] virtual DeviceSpan global() const = 0;
  [[nodiscard]] virtual std::span<const DeviceSpan> state() const = 0;

  // Each of these two may be called once in a round, the second once for each payload.
  /// Moves the trainable weights by `step` along the clients' mean update, weighted by their
  /// images, and gives the running statistics their mean. `moments` has as many spans as the step's
  /// rule.
  virtual void average(const ServerStep& step, std::span<const DeviceSpan> moments) = 0;
  /// target += the sum of that payload over the reports, each times its client's share of all
  /// clients' examples.
  virtual void add_payloads(int payload, DeviceSpan target) = 0;

  // These need StrategyNeeds::every_model.
  /// The global model becomes the mean of the models with these weights, one for each report.
  virtual void average_with(std::span<const double> weights) = 0;
  /// A copy of every report's model, [reports, size], which lasts until the next call.
  virtual DeviceSpan models() = 0;
  /// Each value becomes its mean without the `trim` lowest and the `trim` highest.
  virtual void trimmed_mean(int trim) = 0;
  /// Squared L2 distances between the models, [reports, reports]. One that is not finite is +inf.
  virtual std::vector<double> squared_distances() = 0;
};

}  // namespace fedbench
