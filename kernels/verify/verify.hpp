// Compares a back end with the reference, case by case.
#pragma once

#include <string>

#include "kernels/device.hpp"
#include "kernels/verify/op_cases.hpp"

namespace fedbench {

struct Verdict {
  /// The error of the value that is worst for its tolerance: |got - wanted| / (|wanted| + the root
  /// mean square of the wanted values of that output).
  double error = 0;
  double tolerance = 0;
  std::string failure;  ///< What went wrong and where. Empty if the case passed.

  [[nodiscard]] bool passed() const { return failure.empty(); }
};

/// Returns the verdict with the larger error / tolerance.
Verdict worse(const Verdict& first, const Verdict& second);

/// Runs the case on `stream` and on the reference. An exception from the back end is a failure.
Verdict check_case(const OpCase& op_case, Stream& stream);

/// Checks the quick cases, and the thorough ones of each op that has a variant chosen, on a new
/// stream with these options. Throws CheckFailed, naming the first case that fails.
void quick_check(Device& device, const StreamOptions& options);

}  // namespace fedbench
