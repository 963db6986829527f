// Rows of cells from delimited text, as spreadsheets and people write it.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fedbench {

struct CsvRow {
  std::size_t line = 0;            ///< The line on which the row starts, from 1.
  std::vector<std::string> cells;  ///< Trimmed, and without the empty ones at the end.
  std::size_t width = 0;           ///< The number of cells, including those empty ones.
  char separator = ',';
  bool has_lone_mark = false;  ///< A quoted cell holds a quote that is not doubled.
};

/// The rows from the first one that `is_header` accepts, with a comma, semicolon, tab or bar as the
/// separator; nothing if it accepts none. Empty rows and repeats of the header are left out. Throws
/// an InputError with the reason, but with no file name.
std::vector<CsvRow> parse_csv(std::string_view text,
                              const std::function<bool(const CsvRow&)>& is_header);

/// Throws such an InputError if every row has one cell more than the first, the header: there is no
/// telling at which end its name is missing.
void refuse_short_header(std::span<const CsvRow> rows);

}  // namespace fedbench
