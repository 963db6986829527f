// Tables whose rows arrive run by run in any order, and are recorded in the order of the runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "record/record.hpp"

namespace fedbench {

/// Each table has the column "run". The one named "costs" is a measurement, and the others are
/// results. "rounds" is not among them: it is too long to be rebuilt at each checkpoint, so its
/// rows go straight into the record, and are sorted at the end.
class RowsByRun {
 public:
  RowsByRun(Record& record, std::size_t runs, std::vector<std::string> names)
      : record_(record), runs_(runs), names_(std::move(names)) {}

  /// One run's rows of a table. The first call takes up those of a resumed record.
  Table& of(std::size_t run, std::string_view name);
  /// Replaces the record's tables with the rows so far.
  void publish();

 private:
  Table& recorded(const std::string& name) {
    return (name == "costs" ? record_.measurements : record_.results)[name];
  }

  Record& record_;
  std::size_t runs_;
  std::vector<std::string> names_;
  std::map<std::string, std::vector<Table>, std::less<>> tables_;
};

}  // namespace fedbench
