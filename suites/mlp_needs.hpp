// The parts of a forecast that the suites with small networks share.
#pragma once

#include "kernels/mlp_ops.hpp"

namespace fedbench {

/// As the ops declare them, with Adam counted for each step, however short its batch.
double mlp_training_flops(const MlpShape& shape, double examples, double steps);
double mlp_prediction_flops(const MlpShape& shape, double rows);

/// At most what one call of the CPU's trainer allocates, for a longest client of so many examples.
double mlp_trainer_bytes(const MlpShape& shape, const MlpSchedule& schedule, double longest);

}  // namespace fedbench
