// The study's samples: images, or a table's rows.
#pragma once

#include "datasets/tables/cohort.hpp"
#include "federation/trainers/graph_plan.hpp"
#include "runtime/study.hpp"

namespace fedbench::experiment {

/// Gives every rank the plan's data set and a table's values, and names the data in the record. Of
/// a table, it returns the features' names and encodings, on rank 0 alone.
Cohort load_data(GraphPlan& plan, const RunContext& context);

}  // namespace fedbench::experiment
