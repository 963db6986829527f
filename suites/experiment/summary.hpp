// The finished study's tables as text, for the terminal and for papers.
#pragma once

#include <string>
#include <vector>

#include "core/text_table.hpp"
#include "record/record.hpp"

namespace fedbench::experiment {

struct ResultTable {
  std::string title;
  std::vector<TextRow> rows;  ///< The header first.
  std::size_t labels = 1;     ///< How many columns, from the left, are text.
  std::vector<std::string> footnotes;
};

/// None for a record that is unfinished.
std::vector<ResultTable> result_tables(const Record& record);

std::string summarise(const Record& record);

}  // namespace fedbench::experiment
