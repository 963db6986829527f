// What a real federation would have spent, round by round: the table "usage", and its summary.
#pragma once

#include <string>

#include "federation/clients/system_model.hpp"
#include "federation/trainers/graph_plan.hpp"
#include "record/record.hpp"

namespace fedbench {

/// The columns that "rounds" gains under the virtual clock.
Row clock_columns(const Usage& usage);

/// One run after one round.
struct UsageRow {
  std::string label;  ///< Runs that differ only in their seed share one.
  int repeat;
  int round;
  std::string_view split;
  double score;  ///< The value of run.target_metric on that split; NaN if it was not evaluated.
};
void write_usage(Record& record, const UsageRow& row, const Usage& usage, bool has_clock,
                 bool is_masked = false);

/// Each label's time and bytes to the target and in all; empty for a record without the table.
std::string usage_text(const Record& record);

/// The label of scores on the clients' samples, which marks a run whose clients have their own
/// models.
std::string label_at_clients(const std::string& label, const GraphPlan& plan, int run);

}  // namespace fedbench
