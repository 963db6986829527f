#include "suites/rows_by_run.hpp"

namespace fedbench {

Table& RowsByRun::of(std::size_t run, std::string_view name) {
  if (const auto found = tables_.find(name); found != tables_.end()) return found->second[run];
  std::vector<Table>& by_run = tables_.try_emplace(std::string(name), runs_).first->second;
  const Table& table = recorded(std::string(name));
  for (std::size_t first = 0, end = 0; first < table.rows(); first = end) {
    const std::vector<std::int64_t>& runs = table.integers("run");
    while (end < runs.size() && runs[end] == runs[first]) ++end;
    by_run.at(runs[first]) = table.slice(first, end);
  }
  return by_run[run];
}

void RowsByRun::publish() {
  for (const std::string& name : names_) {
    Table all;
    for (std::size_t run = 0; run < runs_; ++run) all.append_rows(of(run, name));
    recorded(name) = std::move(all);
  }
}

}  // namespace fedbench
