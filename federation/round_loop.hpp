// Trains any number of independent method runs on one model, together, over all ranks and workers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "federation/method_run.hpp"
#include "kernels/device.hpp"
#include "models/graph.hpp"
#include "models/training_options.hpp"
#include "mpi/exact_average.hpp"
#include "runtime/checkpointer.hpp"
#include "runtime/phase_log.hpp"

namespace fedbench {

/// What decides the results. It is the same on every rank.
struct RoundPlan {
  DatasetIndex dataset;
  std::vector<SampleIndices> shards;  ///< The lists of images that runs name. One may be empty.
  Graph graph;
  TrainingOptions training;
  StreamOptions stream_options;
  Reduction reduction = Reduction::exact;
  std::vector<MethodRun> runs;
};

/// What decides only how long they take.
struct RoundResources {
  int threads = 1;       ///< On the CPU.
  int jobs_per_gpu = 8;  ///< At most.
  /// A rank's memory for models and their state. Runs that do not fit wait for others to end; one
  /// run always starts.
  std::size_t state_bytes = std::size_t{4} << 30;
  std::string collectives = "auto";
};

/// Workers of any rank call these, several at a time.
struct RoundHooks {
  /// Graph::size values for MethodRun::start, the same on every rank.
  std::function<std::vector<float>(int start)> starting_weights;
  /// Stores a final model, and returns its hash.
  std::function<std::string(std::span<const float> weights)> save;
  /// A further fraction of this rank's work in the current step is done.
  std::function<void(double)> advance = [](double) {};
};

/// Every rank makes the same calls, and gets the same reports. Which step a report comes in depends
/// on the resources and the ranks. An InputError on one rank is thrown on all.
class RoundLoop {
 public:
  /// Checks every run, reads every image, and takes up a resumed checkpoint. The arguments that are
  /// references, but for the resources, must outlive it.
  RoundLoop(const RoundPlan& plan, const RoundResources& resources, RoundHooks hooks,
            const World& world, Device& device, PhaseLog& phases, Checkpointer& checkpoints);
  ~RoundLoop();

  /// Such as "Rank 0 runs 2 jobs at a time. Collectives: MPI."
  [[nodiscard]] std::string description() const;
  [[nodiscard]] bool done() const;
  /// The images that the next step trains on, counted once for each epoch.
  [[nodiscard]] double next_work() const;
  /// The same for all steps from the next on, as far as it can be foreseen.
  [[nodiscard]] double work_left() const;
  /// One round of every run that is under way: a report for each, in the plan's order. It takes
  /// checkpoints on the way.
  std::vector<RoundReport> step();
  [[nodiscard]] std::size_t runs_ended() const;
  /// Adds every run's state to a checkpoint.
  void save_state();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fedbench
