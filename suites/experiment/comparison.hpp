// Chooses each method's settings, and sums up the chosen runs over their repeats.
#pragma once

#include "core/settings.hpp"
#include "record/record.hpp"

namespace fedbench::experiment {

/// Once every run has ended, writes the column `chosen` and the tables final, summary, paired and
/// models.
void compare_runs(Record& record, const Settings& settings);

/// Takes those tables out of a record whose runs are under way.
void withdraw_comparison(Record& record);

}  // namespace fedbench::experiment
