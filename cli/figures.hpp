// A run as a benchmark: its rates, from the record's measurements. docs/record.md defines
// them.
#pragma once

#include <optional>
#include <string>

#include "record/record.hpp"

namespace fedbench {

/// An undefined figure is NaN.
struct Figures {
  double samples_per_second;
  double client_updates_per_second;
  double flops_per_second;
  double load_imbalance;
  double peak_memory_bytes;
  double peak_device_bytes;
  double target_accuracy;
  double seconds_to_target;
  /// The evaluation that reached the target, or else the best; empty if there is none.
  std::string milestone;
};

/// Nothing for a record that has not measured its work.
std::optional<Figures> figures_of(const Record& record);
std::string figures_text(const Record& record);

}  // namespace fedbench
