// CSV that a spreadsheet opens without running any of it.
#pragma once

#include <string>
#include <string_view>

#include "record/table.hpp"

namespace fedbench {

/// The cell, quoted if it holds a quotation mark or anything that may be taken for a separator.
std::string quoted_cell(std::string_view text);

/// Reals read back exactly, and NaN is empty. Text that would be a formula gets an apostrophe.
std::string csv_text(const Table& table);

}  // namespace fedbench
