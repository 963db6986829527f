// The study laid out as runs for the round loop. It is the same on every rank.
#pragma once

#include <filesystem>

#include "datasets/tables/cohort.hpp"
#include "federation/trainers/graph_plan.hpp"
#include "suites/experiment/division.hpp"
#include "suites/experiment/sweep.hpp"

namespace fedbench::experiment {

/// Where a run lies in the study.
struct RunPlace {
  std::size_t point = 0;
  std::size_t division = 0;
  int repeat = 0;
  Choice tuned;  ///< The point's, and the method's hyperparameters that have several values.
};

struct Model {
  ModelSpec spec;
  std::filesystem::path checkpoint;  ///< Empty to start from scratch.
};

struct Design {
  /// Reads the data, and all else that the record's checksums cover. Throws InputError on every
  /// rank.
  explicit Design(const RunContext& context);
  /// Divides the data, and lays out the runs.
  void lay_out(const RunContext& context);

  [[nodiscard]] bool is_table() const { return plan.dataset.storage == SampleFormat::table; }

  GraphPlan plan;             ///< A run's `start` is repeat * networks + its network.
  Cohort columns;             ///< See load_data.
  std::vector<Point> points;  ///< With every auto settled, once the runs are laid out.
  std::map<std::string, PartitionOptions> partitions;        ///< By division_settings.
  std::map<std::string, std::filesystem::path> checkpoints;  ///< By model.name and model.weights.
  std::vector<Model> models;  ///< One for each of the plan's networks.
  std::vector<Division> divisions;
  std::vector<std::string_view> split_of_shard;
  /// For a table: each scaling's site, or "pooled".
  std::vector<std::string> scaling_names;
  std::vector<RunPlace> places;  ///< One for each of the plan's runs.
};

}  // namespace fedbench::experiment
