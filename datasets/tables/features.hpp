// Which columns of a table of patients are the model's inputs, and their values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "datasets/tables/encoding.hpp"
#include "datasets/tables/sheet.hpp"

namespace fedbench {

struct Features {
  std::vector<std::string> names;         ///< A one-hot feature's name is like "sex=M".
  std::vector<FeatureEncoding> encoding;  ///< [names]
  std::vector<double> values;             ///< [rows, names], with NaN for a missing value.
  std::vector<std::size_t> columns;       ///< The sheet's columns that the features come from.
  std::vector<std::size_t> dates;         ///< The columns that were left out as dates.
};

/// `taken` has the columns with another role, the label's first.
Features read_features(const Sheet& sheet, std::span<const std::int32_t> labels,
                       std::span<const std::size_t> taken, const ReadingOptions& options,
                       ReadingNotes& notes);

}  // namespace fedbench
