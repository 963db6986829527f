// The JSON of `score`, read back as a baseline.
#pragma once

#include <filesystem>

#include "suites/score/baseline.hpp"

namespace fedbench {

/// Throws InputError for a file that is not a valid score, or is of a version that this one cannot
/// be compared with.
score::Baseline read_baseline(const std::filesystem::path& path, double tolerance);

}  // namespace fedbench
