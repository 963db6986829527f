// Runs a plan to its end on the CPU and one rank, keeping all that it reports.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <mutex>

#include "core/sha256.hpp"
#include "tests/support/test_machine.hpp"
#include "tests/support/test_world.hpp"
#include "tests/support/tiny_federation.hpp"

namespace fedbench {

using Weights = std::vector<float>;

struct RunHistory {
  std::vector<RoundReport> rounds;
  std::map<int, Weights> models;  ///< By client.

  [[nodiscard]] const Weights& model(int client = kServer) const { return models.at(client); }
  [[nodiscard]] const RoundReport& end() const { return rounds.back(); }
};

struct Resources {
  int threads = 1;
  double state_bytes = HUGE_VAL;
};

class PlanRunner {
 public:
  explicit PlanRunner(const GraphPlan& plan, const Resources& resources = {},
                      Estimate* dry = nullptr)
      : histories(plan.runs.size()),
        machine_(test_world(), resources.threads),
        executor_(machine_.machine, dry),
        simulation_(std::make_unique<GraphTrainer>(plan, hooks(), executor_, resources.state_bytes),
                    executor_, resources.state_bytes) {}

  [[nodiscard]] bool done() const { return simulation_.done(); }
  /// Returns how many runs reported.
  int step() {
    reports_ = 0;
    simulation_.step();
    return reports_;
  }

  std::vector<RunHistory> histories;  ///< Emptied, it keeps no more.

 private:
  GraphHooks hooks() {
    return {tiny_start,
            [this](const Graph&, std::span<const float> weights) { return save(weights); },
            [this](const RoundReport& report) { keep(report); }};
  }
  std::string save(std::span<const float> weights) {
    std::string hash = Sha256().add(std::as_bytes(weights)).finish();
    const std::lock_guard lock(mutex_);
    saved_[hash].assign(weights.begin(), weights.end());
    return hash;
  }
  void keep(const RoundReport& report) {
    ++reports_;
    if (histories.empty()) return;
    histories[report.run].rounds.push_back(report);
    for (const auto& [client, hash] : report.models)
      histories[report.run].models[client] = saved_.at(hash);
  }

  std::mutex mutex_;
  std::map<std::string, Weights> saved_;
  int reports_ = 0;
  TestMachine machine_;
  Executor executor_;
  Simulation simulation_;
};

inline std::vector<RunHistory> run_plan(const GraphPlan& plan, const Resources& resources = {}) {
  PlanRunner runner(plan, resources);
  while (!runner.done()) runner.step();
  return runner.histories;
}

/// Clients with so many examples each.
inline StoredClients clients_with(const std::vector<int>& examples) {
  StoredClients clients({});
  for (const int count : examples) clients.rows.push_back({0, count});
  return clients;
}

inline double distance_between(const Weights& one, const Weights& other) {
  double sum = 0;
  for (std::size_t i = 0; i < one.size(); ++i) sum += std::pow(double{one[i]} - other.at(i), 2);
  return std::sqrt(sum);
}

inline Weights trainable_of(const Weights& weights) {
  return {weights.begin(), weights.begin() + tiny_graph().trainable_end};
}

inline Weights statistics_of(const Weights& weights) {
  return {weights.begin() + tiny_graph().trainable_end, weights.end()};
}

}  // namespace fedbench
