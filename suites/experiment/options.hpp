// The suite's settings. docs/experiment.md explains them.
#pragma once

#include "core/schema.hpp"

namespace fedbench::experiment {

void declare_settings(Schema& schema);

}  // namespace fedbench::experiment
