// Turns the round loop's reports into the tables of tables.hpp.
#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include "record/record.hpp"
#include "suites/strategies/design.hpp"
#include "suites/target.hpp"

namespace fedbench::strategies {

class ResultsWriter {
 public:
  ResultsWriter(const Design& design, const RunContext& context)
      : design_(design), context_(context), by_run_(design.places.size()) {}

  void write(const RoundReport& report);
  /// Replaces the record's tables with the rows so far, in the order of the runs, which need not be
  /// that of the reports.
  void publish();

 private:
  struct RunRows {
    std::map<std::string_view, Table> tables;
    std::string first_model;  ///< The model's hash, once the run has ended well.
  };

  /// The first time, goes on from the rows of a resumed record.
  void take_up();
  [[nodiscard]] Row axes_of(std::size_t run) const;
  void write_scores(const RoundReport& report, const Row& axes);
  void write_ending(const RoundReport& report, const Row& axes);
  void publish_product(Record& record) const;

  const Design& design_;
  const RunContext& context_;
  Target target_{context_.settings};
  std::vector<RunRows> by_run_;
  bool taken_up_ = false;
};

}  // namespace fedbench::strategies
