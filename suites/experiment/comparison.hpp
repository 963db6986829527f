// Chooses each method's settings, and sums up the chosen runs over their repeats.
#pragma once

#include "core/settings.hpp"
#include "record/record.hpp"

namespace fedbench::experiment {

/// What is chosen by: the higher, the better. An AUC or an accuracy often reaches its highest value
/// long before the model is fitted, so the loss breaks its ties.
inline double merit(std::string_view metric, double value, double loss) {
  return metric.ends_with("loss") ? -value : value - 1e-10 * loss;
}

/// Once every run has ended, writes the column `chosen` and the tables final, summary, paired and
/// models.
void compare_runs(Record& record, const Settings& settings);

/// Takes those tables out of a record whose runs are under way.
void withdraw_comparison(Record& record);

}  // namespace fedbench::experiment
