// The study laid out as runs for the round loop.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "suites/strategies/study_data.hpp"

namespace fedbench::strategies {

/// Where a run lies in the study.
struct RunPlace {
  std::size_t division = 0;
  std::string_view filter;
};

/// It is the same on every rank, and points into the options.
struct Design {
  GraphPlan plan;  ///< A run's `start` is its repeat.
  ModelSpec model;
  std::filesystem::path checkpoint;     ///< Empty to start from scratch.
  std::vector<ImageQuality> qualities;  ///< Empty if no setting needs them.
  std::vector<Division> divisions;
  std::vector<std::string_view> split_of_shard;
  std::vector<RunPlace> places;  ///< One for each of the plan's runs.
};

// These throw InputError, on every rank, for anything amiss with the data.
/// Finds the starting weights, and reads the data.
Design read_inputs(const Options& options, const RunContext& context);
/// Divides the data, and lays out the runs.
void lay_out_runs(Design& design, const Options& options, const RunContext& context);

}  // namespace fedbench::strategies
