// When a run saves its state, and how its ranks pause for that. See docs/repeatability.md.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "models/pause.hpp"
#include "mpi/world.hpp"
#include "record/snapshot.hpp"
#include "runtime/phase_log.hpp"

namespace fedbench {

/// A checkpoint: for each part of a run's state, by name, the hash of the file that holds it.
using CheckpointFiles = std::map<std::string, std::string, std::less<>>;

/// Thrown on every rank, once a run that was asked to stop has saved its checkpoint.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CheckpointSetup {
  const WeightStore* store = nullptr;
  CheckpointFiles resumed;  ///< Empty for a run that starts from its beginning.
  Seconds interval{};
  /// Work goes on for so long before it pauses for a checkpoint, however short the interval.
  Seconds shortest_work{0.1};
  /// Whether this rank has been asked to stop. Any thread calls it.
  std::function<bool()> stop_requested = [] { return false; };
  /// Called on every rank, once all the files are durable, to name them in the record. If it
  /// removes other files, no rank may return until it has.
  std::function<void(const CheckpointFiles&, bool stopping)> commit;
};

/// Every rank makes the same calls to `work`, `take` and `offer`, from the world's thread.
class Checkpointer {
 public:
  /// Until `enable`, the run never pauses.
  Checkpointer(const World& world, PhaseLog& phases) : world_(world), phases_(phases) {}

  void enable(CheckpointSetup setup) {
    setup_ = std::move(setup);
    latest_ = setup_.resumed;
  }

  /// `save` is to `put` or `keep` this rank's share of all the state. Every rank runs it together.
  void on_save(std::function<void()> save) { save_ = std::move(save); }

  /// Runs this rank's `part`, which sends no message, asks `pause` between its steps, and returns
  /// whether it came to its end. Returns whether all ranks' did; if not, `take` a checkpoint and go
  /// on. Errors are thrown as by World::together.
  bool work(const std::function<bool()>& part);
  /// The flag that `work`'s threads poll. Once true, it stays so until `work` returns.
  [[nodiscard]] Pause pause() const;
  /// Throws Interrupted if any rank has been asked to stop.
  void take();
  /// Call it between rounds. It takes a checkpoint if one is due, or costs next to nothing.
  void offer();

  // These read the latest checkpoint, which at first is the resumed one. Any thread may call them.
  [[nodiscard]] bool resumes() const { return !setup_.resumed.empty(); }
  [[nodiscard]] std::vector<std::string> names(std::string_view prefix) const;
  [[nodiscard]] bool has(std::string_view name) const { return latest_.contains(name); }
  /// Throws InputError if there is none.
  [[nodiscard]] Snapshot load(std::string_view name) const;

  void load(std::string_view name, const Fields& fields) const { load(name).restore(fields); }

  // These make the next one, during `save`. Any thread may call them.
  void put(const std::string& name, const Snapshot& state);
  void put(const std::string& name, const Fields& fields) { put(name, Snapshot::of(fields)); }
  /// Carries over the latest checkpoint's file of that name, if it has one. A name that stands for
  /// content which never changes is so written only once.
  bool keep(const std::string& name);

 private:
  bool await_all(std::future<bool>& own);

  const World& world_;
  PhaseLog& phases_;
  CheckpointSetup setup_;
  std::function<void()> save_;
  CheckpointFiles latest_;
  Stopwatch since_taken_;
  Stopwatch since_work_began_;
  Seconds last_cost_{};
  std::atomic<bool> called_ = false;  ///< Another rank has paused or failed.

  std::mutex mutex_;
  CheckpointFiles next_;
  std::size_t next_bytes_ = 0;
};

}  // namespace fedbench
