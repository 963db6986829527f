// Runs thousands of small federations: cut into packs, which are spread over ranks and threads. A
// federation lives on one rank, so ranks meet only between waves of packs, to share the outcomes.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "federation/pack.hpp"
#include "runtime/checkpointer.hpp"
#include "runtime/phase_log.hpp"
#include "runtime/worker_pool.hpp"

namespace fedbench {

struct Pack {
  std::vector<int> members;  ///< Places in the plan.
  double steps = 0;          ///< Planned.
  std::int64_t values = 0;   ///< The floats, or the like, that it holds on the device.
  int rank = 0;              ///< Set by plan_waves.
};

/// Every federation once, in packs of one course, with clients of like size together and the
/// longest first. A pack has at most `widest` times the steps of its longest client, and fewer
/// where `workers` would otherwise run short of packs. Given the outcomes so far, it leaves out the
/// federations that have finished, and packs those together that have had the same rounds.
std::vector<Pack> cut_into_packs(const PackedPlan& plan, int workers, int widest,
                                 std::span<const FederationOutcome> so_far = {});

/// The packs in waves, each with its rank. A wave has about `wave_steps` for each of the `workers`
/// that all ranks have together.
std::vector<std::vector<Pack>> plan_waves(const PackedPlan& plan, double wave_steps, int workers,
                                          int ranks, DeviceKind device,
                                          std::span<const FederationOutcome> so_far = {});

/// Every rank makes one from the same plan, and calls `run_wave` until it is done.
class PackedLoop {
 public:
  /// It takes up a resumed checkpoint.
  PackedLoop(const PackedPlan& plan, double wave_steps, const World& world, WorkerPool& pool,
             DeviceKind device, PhaseLog& phases, Checkpointer& checkpoints);

  [[nodiscard]] bool done() const { return next_wave_ == waves_.size(); }
  [[nodiscard]] std::size_t waves() const { return waves_.size(); }
  /// This rank's planned steps, in the next wave and in those after it.
  [[nodiscard]] double next_steps() const { return waves_[next_wave_].own_steps; }
  [[nodiscard]] double later_steps() const;
  /// `advance` is told, from any thread, of this rank's planned steps as they pass. It takes
  /// checkpoints on the way.
  void run_wave(const std::function<void(double)>& advance);
  /// Adds the outcomes so far to a checkpoint.
  void save_state();

  /// By place in the plan, and the same on every rank.
  [[nodiscard]] const std::vector<FederationOutcome>& outcomes() const { return outcomes_; }

 private:
  struct Wave {
    std::vector<Pack> own;
    double own_steps = 0;
  };
  void share_outcomes(std::span<const int> changed);
  void restore_state();

  const PackedPlan& plan_;
  const World& world_;
  WorkerPool& pool_;
  PhaseLog& phases_;
  Checkpointer& checkpoints_;
  std::vector<Wave> waves_;
  std::size_t next_wave_ = 0;
  std::vector<FederationOutcome> outcomes_;
  std::vector<bool> stored_;  ///< Whether it has finished, and a checkpoint has it so.
};

}  // namespace fedbench
