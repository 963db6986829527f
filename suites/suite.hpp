// What a study is given and what it must provide. A new one is a folder and a line in
// suite_table.cpp.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "kernels/device.hpp"
#include "record/record.hpp"
#include "record/weight_store.hpp"
#include "runtime/checkpointer.hpp"
#include "runtime/estimate.hpp"
#include "runtime/progress.hpp"
#include "suites/settings.hpp"

namespace fedbench {

struct RunContext {
  World& world;
  Device& device;
  const Settings& settings;
  StreamOptions stream_options;
  std::filesystem::path data;  ///< Empty for synthetic data.
  std::uint64_t seed = 0;
  int threads = 1;                ///< The CPU threads that this rank may keep busy.
  std::filesystem::path scratch;  ///< An existing folder, in which a rank makes one of its own.
  /// False for a resume or a rerun, which may have settings that a new run is refused.
  bool is_new = true;
  Record& record;  ///< Only rank 0's is ever saved.
  const WeightStore& weights;
  Progress& progress;
  PhaseLog& phases;
  /// Saves the record with each checkpoint, so its results must then be those of the saved state.
  Checkpointer& checkpoints;

  // Every rank calls these three once, in this order.
  /// Once the record names the data and its checksum, and before a checkpoint is read. Throws if a
  /// resumed or repeated run had other data, or if there is nothing left to do.
  std::function<void()> accept_inputs;
  /// Once the data is divided, and before much is allocated. Throws InputError if the run cannot
  /// fit. In a dry run it returns false, and the suite then returns at once.
  std::function<bool(const Forecast&)> go_ahead;
  /// Once nothing is left to refuse, since an older record survives until then. A resumed run's
  /// tables replace those written so far.
  std::function<void()> begin;

  std::function<double()> seconds_so_far = [] { return 0.0; };

  /// Adds the time and work since the last call to the record. Every rank calls it.
  void flush_timing() const { phases.flush(world, record.measurements); }
  /// Prints a sentence now, and keeps it for the record's notes.
  void note(const std::string& sentence) const {
    record.notes.push_back(sentence);
    progress.say(sentence);
  }
};

struct Suite {
  std::string_view name;
  std::string_view summary;
  std::string_view paper;
  /// Called on every rank. The finished record is saved by the caller.
  void (*run)(RunContext& context);
  /// The result tables as text, from a record that may be unfinished.
  std::string (*summarise)(const Record& record);
};

std::span<const Suite> suites();
/// Throws InputError, naming the choices, for an unknown name.
const Suite& find_suite(std::string_view name);

}  // namespace fedbench
