// How a table's cells become a model's inputs, in a form that a record can keep for new rows.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "datasets/reading.hpp"

namespace fedbench {

class Sheet;

/// One feature. A gap is NaN, except in a column of levels that all have a feature: there it is 0.
struct FeatureEncoding {
  std::string column;
  std::string kind;          ///< "number", "truth" for yes and no, or "level".
  std::string level;         ///< Of "level": the canonical value that gives 1.
  std::string other_levels;  ///< Of "level": the column's value that has no feature, or empty.

  bool operator==(const FeatureEncoding&) const = default;
};

struct EncodedRows {
  std::vector<double> values;      ///< [rows, features], with NaN for a missing one.
  std::vector<std::size_t> lines;  ///< [rows], from 1.
};

/// The features of every row, [rows, features]. Columns are found by name. Throws InputError for a
/// missing column, and for a cell that is no number or no known level.
std::vector<double> encode_sheet(const Sheet& sheet, std::span<const FeatureEncoding> encoding,
                                 const ReadingOptions& options);

/// As encode_sheet, for a file that needs no labels. Its errors name the file.
EncodedRows encode_rows(const std::filesystem::path& file,
                        std::span<const FeatureEncoding> encoding, const ReadingOptions& options);

}  // namespace fedbench
