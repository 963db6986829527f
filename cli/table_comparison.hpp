// Two versions of one result table, matched row by row whatever their order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/table.hpp"
#include "runtime/differences.hpp"

namespace fedbench {

/// A row whose two versions differ, or that one table lacks.
struct RowDifference {
  std::int64_t round = -1;  ///< -1 in a table without rounds.
  std::string place;        ///< Such as "round 2, method fedavg, client 0".
  std::vector<Difference> cells;
};

struct TableComparison {
  std::size_t matched = 0;    ///< Rows that both tables have.
  std::size_t different = 0;  ///< Matched rows with a cell that differs in any bit.
  std::size_t only_first = 0;
  std::size_t only_second = 0;
  /// Columns that only one table has, or that differ in type. They are not compared.
  std::vector<std::string> odd_columns;
  /// Columns that differ, but in which no tolerance has a meaning: hashes and discrete choices.
  std::vector<std::string> unjudged_columns;
  /// The least tolerance that the matched rows meet. Infinite if none does.
  double largest_gap = 0;
  std::string largest_gap_column;
  /// The earliest row that differs, or with a tolerance, the earliest that is beyond it.
  std::optional<RowDifference> earliest;
};

/// docs/repeatability.md defines how rows are matched and gaps measured.
TableComparison compare_tables(std::string_view name, const Table& first, const Table& second,
                               std::optional<double> tolerance);

}  // namespace fedbench
