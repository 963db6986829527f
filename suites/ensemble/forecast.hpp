#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "suites/ensemble/options.hpp"
#include "suites/ensemble/sites.hpp"

namespace fedbench::ensemble {

/// Gives the context the study's forecast, and returns whether the run goes on.
bool go_ahead(const RunContext& context, const Options& options, const EnsemblePlan& plan,
              const Sites& sites, std::span<const std::filesystem::path> weights);

}  // namespace fedbench::ensemble
