// Runs a plan to its end on the CPU and one rank, keeping all that it reports.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <mutex>

#include "core/sha256.hpp"
#include "kernels/devices/devices.hpp"
#include "tests/mpi/test_world.hpp"
#include "tests/rounds/tiny_federation.hpp"

namespace fedbench {

using Weights = std::vector<float>;

struct RunHistory {
  std::vector<RoundReport> rounds;
  std::map<int, Weights> models;  ///< By client.

  [[nodiscard]] const Weights& model(int client = kServer) const { return models.at(client); }
  [[nodiscard]] const RoundReport& end() const { return rounds.back(); }
};

class PlanRunner {
 public:
  explicit PlanRunner(const RoundPlan& plan, const RoundResources& resources = {})
      : histories(plan.runs.size()),
        loop(plan, resources,
             {.starting_weights = tiny_start,
              .save = [this](auto weights) { return save(weights); },
              .advance = [this](double fraction) { add_progress(fraction); }},
             test_world(), *device_, phases_, checkpoints_) {}

  void step() {
    for (const RoundReport& report : loop.step()) {
      histories[report.run].rounds.push_back(report);
      for (const auto& [client, hash] : report.models) {
        histories[report.run].models[client] = saved_.at(hash);
      }
    }
  }

 private:
  std::string save(std::span<const float> weights) {
    std::string hash = Sha256().add(std::as_bytes(weights)).finish();
    const std::lock_guard lock(mutex_);
    saved_[hash].assign(weights.begin(), weights.end());
    return hash;
  }
  void add_progress(double fraction) {
    const std::lock_guard lock(mutex_);
    progress += fraction;
  }

  std::unique_ptr<Device> device_ = choose_device("cpu").device;
  PhaseLog phases_{"start"};
  Checkpointer checkpoints_{test_world(), phases_};
  std::mutex mutex_;
  std::map<std::string, Weights> saved_;

 public:
  std::vector<RunHistory> histories;
  double progress = 0;
  RoundLoop loop;
};

inline std::vector<RunHistory> run_plan(const RoundPlan& plan,
                                        const RoundResources& resources = {}) {
  PlanRunner runner(plan, resources);
  while (!runner.loop.done()) runner.step();
  return runner.histories;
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
