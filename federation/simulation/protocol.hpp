// The rules that a federation is trained by.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "federation/aggregation/compression.hpp"
#include "federation/aggregation/privacy_accountant.hpp"
#include "federation/clients/faults.hpp"
#include "federation/clients/timeline.hpp"
#include "federation/simulation/local_work.hpp"
#include "federation/strategies/strategy.hpp"

namespace fedbench {

/// What differential privacy promises: of rounds, or of the steps of the client that spends most.
struct Guarantee {
  PrivacyOptions options;
  std::int64_t steps;
  PrivacySpent spent;
};

/// How a federation is trained. A baseline ignores all that has to do with a server, and the
/// privacy.
struct Protocol {
  std::string method = "fedavg";
  Hyperparameters hyperparameters;  ///< Any left out take the method's defaults.
  int rounds = 1;
  int epochs = 1;
  Participation participation;
  Faults faults;
  PrivacyOptions privacy;
  /// If above 0, clients take plain SGD at this rate, not the study's optimiser, and no weight
  /// decay.
  float sgd_rate = 0;
  int steps = 0;  ///< See LocalWork.
  RateSchedule schedule;
  int batch = 1;  ///< The clients' batch size.
  SamplePrivacy sample_privacy;
  SystemModel system;
  Compression compression;
  bool secure_aggregation = false;
  /// An asynchronous method's steps in a round, which then has as many updates as a synchronous
  /// one.
  int steps_in_round = 1;

  /// `fedsgd` aggregates rounds * epochs times, after one epoch each; `initial` has one empty
  /// round.
  [[nodiscard]] int aggregations() const;
  [[nodiscard]] int aggregations_in_round() const { return std::max(1, aggregations() / rounds); }
  /// A client's work between two aggregations.
  [[nodiscard]] LocalWork work() const;
  /// This protocol, with the `steps_in_round` that suit so many clients.
  [[nodiscard]] Protocol for_clients(std::int64_t clients) const;
  [[nodiscard]] bool has_server() const { return !find_method(method).is_baseline(); }
  /// Whether it has a Timeline, and so a Usage.
  [[nodiscard]] bool is_timed() const {
    return has_server() &&
           (find_method(method).kind == MethodKind::asynchronous || system.has_clock ||
            secure_aggregation || compression.kind != Compression::Kind::none);
  }
  [[nodiscard]] bool has_private_steps() const { return has_server() && sample_privacy.enabled(); }
  /// DP-SGD at a client of so many examples.
  [[nodiscard]] PrivacyOptions private_steps(std::int64_t examples) const;
  /// `sizes` are the clients' examples. Nothing without privacy.
  [[nodiscard]] std::optional<Guarantee> guarantee(std::span<const std::int64_t> sizes) const;

  /// The strategy's, and top-k's residual as the last of the clients' state.
  [[nodiscard]] StrategyNeeds needs(const WeightLayout& layout, Strategy* strategy = nullptr) const;
  /// Throws InputError, with the reason, if the method cannot run on this model and so many
  /// enrolled clients. A record that an earlier release made is repeated despite a strategy's
  /// obstacle.
  void check(const WeightLayout& layout, std::int64_t clients, bool is_new = true) const;
};

}  // namespace fedbench
