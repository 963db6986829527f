// Tells the user of settings that they changed in vain.
#pragma once

#include "suites/strategies/design.hpp"

namespace fedbench::strategies {

void refuse_idle_settings(const Options& options, const RunContext& context);
/// A list that is longer than the clients, and a size that the model cannot take.
void note_unused_values(const Design& design, const Options& options, const RunContext& context);

}  // namespace fedbench::strategies
