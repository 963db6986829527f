// What a suite provides, and what it is given. See docs/extending.md.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/registry.hpp"
#include "core/settings.hpp"
#include "record/record.hpp"
#include "record/weight_store.hpp"
#include "runtime/executor.hpp"

namespace fedbench {

struct RunContext : Machine {
  const Settings& settings;
  /// Only rank 0's is ever saved. A checkpoint saves it too, so its results must then be those of
  /// the saved state.
  Record& record;
  const WeightStore& weights;
  std::filesystem::path data;  ///< Empty for synthetic data.
  /// False for a resume or a rerun, which may have settings that a new run is refused.
  bool is_new = true;
  bool is_dry_run = false;
  std::function<double()> seconds_so_far = [] { return 0.0; };

  /// Prints a sentence now, and keeps it for the record's notes.
  void note(const std::string& sentence) const {
    record.notes.push_back(sentence);
    progress.say(sentence);
  }
  template <class First, class... Rest>
  void note(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest) const {
    note(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
  }
};

/// Work in rounds, on an executor. Its constructor takes up the executor's checkpoint, if any.
class Algorithm {
 public:
  virtual ~Algorithm() = default;

  [[nodiscard]] virtual bool done() const = 0;
  /// The round that `step` will run, from 1.
  [[nodiscard]] virtual int round() const = 0;
  virtual void step() = 0;
  /// Adds this rank's share of the state to a checkpoint, between steps or during one.
  virtual void save() = 0;
  /// Whether a checkpoint of its end lets a resumed run with more `rounds` go on.
  [[nodiscard]] virtual bool is_extendable() const { return false; }
};

/// One run of a suite. Its constructor reads the settings and the data, and sets the record's
/// `data` and `data_checksum`. The runner then calls these in order, on every rank unless one says
/// not.
class Study {
 public:
  virtual ~Study() = default;

  /// Divides the data among the clients. It allocates little.
  virtual void plan() {}
  /// Sentences for a dry run: the study's size, and what its worst case is taken to be.
  [[nodiscard]] virtual std::vector<std::string> dry_run_notes() const { return {}; }
  /// Called for each dry run, and last of all for the real one.
  virtual std::unique_ptr<Algorithm> make_algorithm(Executor& executor) = 0;
  /// Writes the notes, and the tables that training does not change.
  virtual void describe() {}
  /// On rank 0, before each checkpoint and at the end: brings the record's tables up to date.
  virtual void publish() {}
  /// Adds the last tables, on rank 0, once the last round has been published.
  virtual void finish() {}
};

struct Preset {
  std::string name;
  std::string_view toml;  ///< Its first line is a comment that says what it is for.

  [[nodiscard]] std::string_view summary() const {
    return toml.starts_with("# ") ? toml.substr(2, toml.find('\n') - 2) : "";
  }
};

/// A suite registers itself with a static Registry<Suite>.
struct Suite {
  static constexpr std::string_view kKind = "suite";

  std::string_view name;
  std::string_view summary;
  std::string_view paper;  ///< The paper's title; empty if there is none.
  /// Adds the suite's own settings to those that every suite has.
  void (*declare)(Schema& schema);
  /// A run that names no preset takes `usual_preset` with --data, and otherwise "smoke".
  std::vector<Preset> presets;
  std::unique_ptr<Study> (*make)(RunContext& context);
  /// The result tables as text, from a record that may be unfinished.
  std::string (*summarise)(const Record& record);
  std::string_view usual_preset = "small";

  [[nodiscard]] Schema schema() const;
  /// The defaults under a preset. Throws InputError, naming the choices, for an unknown one.
  [[nodiscard]] Settings settings(std::string_view preset) const;
};

/// A factory for Suite::make.
template <class AnyStudy>
std::unique_ptr<Study> make_study(RunContext& context) {
  return std::make_unique<AnyStudy>(context);
}

/// Throws InputError, naming the choices, for an unknown name.
inline const Suite& find_suite(std::string_view name) { return Registry<Suite>::find(name); }

/// A dry run on the ranks of `layout`. Its needs are complete after the first round, where it stops
/// unless it is `whole`.
Estimate estimate_run(Study& study, const Machine& machine, const Layout& layout, bool whole);

/// Takes a planned study through all its rounds. It calls `begin` once nothing is left to refuse,
/// and that replaces the tables written so far by those of a resumed record. Returns whether the
/// record's last checkpoint is to stay, for a longer run.
bool run_rounds(Study& study, RunContext& context, const std::function<void()>& begin);

}  // namespace fedbench
