// The columns of numbers in a table of patients.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "datasets/tables/sheet.hpp"

namespace fedbench {

/// Whether a cell is a "gap": missing, or a value that data.missing lists.
bool is_gap(std::string_view cell, const ReadingOptions& options);

/// Whether at least half of the cells that stand for a value are numbers. Bounds such as "<5"
/// count, so that their column is not passed over as text.
bool is_numeric(const Sheet& sheet, std::size_t column, const ReadingOptions& options);

/// Each column's values, with NaN for a gap. All have one decimal mark, and may group thousands.
std::vector<std::vector<double>> read_numbers(const Sheet& sheet,
                                              std::span<const std::size_t> columns,
                                              const ReadingOptions& options);

}  // namespace fedbench
