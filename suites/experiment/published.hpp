// The published figures that three presets are held to.
#pragma once

#include "suites/experiment/design.hpp"

namespace fedbench::experiment {

/// Throws InputError if the preset follows a publication, and a new run has no --data.
void require_published_data(const RunContext& context);

/// Writes the table "published", after compare_runs. On other data than a publication's, it has no
/// rows.
void compare_with_published(const Design& design, const RunContext& context);

}  // namespace fedbench::experiment
