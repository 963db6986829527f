// Which columns of a table of patients are the model's inputs, and their values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "datasets/tables/sheet.hpp"

namespace fedbench {

struct Features {
  std::vector<std::string> names;    ///< A category's is the like of "sex=M".
  std::vector<double> values;        ///< [rows, names], with NaN for a gap.
  std::vector<std::size_t> columns;  ///< That are read.
  std::vector<std::size_t> dates;    ///< Columns that are left out as such.
};

/// `taken` has the columns with another role, the label's first.
Features read_features(const Sheet& sheet, std::span<const std::int32_t> labels,
                       std::span<const std::size_t> taken, const ReadingOptions& options,
                       ReadingNotes& notes);

}  // namespace fedbench
