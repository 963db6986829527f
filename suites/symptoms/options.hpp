// The study's settings, checked, and the federations that they ask for.
#pragma once

#include <filesystem>
#include <vector>

#include "core/settings.hpp"
#include "federation/simulation/batch.hpp"
#include "suites/symptoms/survey.hpp"

namespace fedbench::symptoms {

/// The noise level of the paper's Laplace sweep, and the one that it calls realistic.
inline constexpr double kUsualNoise = 0.5;

/// One federation of the study.
struct Experiment {
  Simulation simulation;
  Reporting reporting;
};

struct Options {
  std::vector<Experiment> experiments;
  std::filesystem::path prevalence;  ///< Empty for the paper's table.
  std::filesystem::path corpus;      ///< Empty for the built-in list.
  std::vector<Protocol> protocols;
  int rounds;
};

void declare_settings(Schema& schema);

Options read_options(const Settings& settings);

/// Refuses a study that is too large for these lists and this model, which only the data fixes.
void check_size(const Options& options, const Settings& settings, const Corpus& corpus,
                const MlpShape& shape);

}  // namespace fedbench::symptoms
