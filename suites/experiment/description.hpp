// What the record says of the study before it trains.
#pragma once

#include "suites/experiment/design.hpp"

namespace fedbench::experiment {

/// Writes the notes, and the tables of samples, clients and preprocessing.
void describe_study(const Design& design, const RunContext& context);

/// Writes the guarantee of DP-FedAvg, if it is on, in place of any that the record has.
void state_privacy(const Design& design, Record& record);

}  // namespace fedbench::experiment
