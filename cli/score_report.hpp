// The score as text and as JSON, and such JSON read back as a baseline.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "record/table.hpp"
#include "suites/score/measure.hpp"

namespace fedbench {

struct Baseline {
  double score = 0;
  double tolerance = 0;
  std::string machine;  ///< Its device, ranks and copies in words, if the file has them.
};

/// Throws InputError for a file that is not a valid score of this version.
Baseline read_baseline(const std::filesystem::path& file, double tolerance);

struct ScoreReport {
  score::Measurement measurement;
  std::string device;
  Table ranks;  ///< The result of ranks_table.
  KernelChoice kernels;
  std::optional<Baseline> baseline;

  [[nodiscard]] bool valid() const { return measurement.failures.empty(); }
  /// True if there is none.
  [[nodiscard]] bool meets_baseline() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;
};

}  // namespace fedbench
