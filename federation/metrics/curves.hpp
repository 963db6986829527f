// Metrics that are read off the ROC curve and the calibration curve, as scikit-learn draws those.
#pragma once

#include "federation/metrics/metrics.hpp"

namespace fedbench {

/// The highest sensitivity of any threshold with at least that specificity. With more than two
/// classes, it is the mean over each class against the rest. The probabilities must be finite.
double sensitivity_at(const Predictions& predictions, double specificity);

/// The expected calibration error over ten bins of equal width: of the positive probability, or
/// with more than two classes of the likeliest class's.
double calibration_error(const Predictions& predictions);

}  // namespace fedbench
