// Turns the round loop's reports into the tables of tables.hpp.
#pragma once

#include <cstddef>

#include "suites/rows_by_run.hpp"
#include "suites/strategies/design.hpp"
#include "suites/target.hpp"

namespace fedbench::strategies {

class ResultsWriter {
 public:
  ResultsWriter(const Design& design, const RunContext& context)
      : design_(design),
        context_(context),
        rows_(context.record, design.places.size(), {"final", "runs", "weights", "costs"}) {}

  void write(const RoundReport& report);
  /// Replaces the record's tables with the rows so far, in the order of the runs, which need not be
  /// that of the reports.
  void publish();

 private:
  [[nodiscard]] Row axes_of(std::size_t run) const;
  /// Returns the target's metric on its split, or NaN.
  double write_scores(const RoundReport& report, const Row& axes);
  void write_ending(const RoundReport& report, const Row& axes);
  void publish_product(Record& record);

  const Design& design_;
  const RunContext& context_;
  Target target_{context_.settings};
  RowsByRun rows_;
};

}  // namespace fedbench::strategies
