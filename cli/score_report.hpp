// The score as text and as JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "suites/micro/provenance_json.hpp"
#include "suites/score/baseline.hpp"
#include "suites/score/measure.hpp"

namespace fedbench {

struct ScoreReport {
  score::Measurement measurement;
  std::string device;
  std::vector<std::string> hosts;  ///< Each rank's.
  micro::Json provenance;
  KernelChoice kernels;
  std::optional<score::Baseline> baseline;

  [[nodiscard]] bool valid() const { return measurement.failures.empty(); }
  /// True if there is none.
  [[nodiscard]] bool meets_baseline() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;
};

}  // namespace fedbench
