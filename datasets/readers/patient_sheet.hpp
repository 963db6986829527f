// The cells of a table of patients, found by column name and read as numbers.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/readers/csv.hpp"

namespace fedbench {

/// Empty, "NA" or "NaN", in any letter case.
bool is_missing_cell(std::string_view cell);
/// Another way to write a gap, such as "n/a", "#N/A", "NULL" or "?". It is never read as one.
bool says_unknown(std::string_view cell);

/// Every error is an InputError without the file's name.
class PatientSheet {
 public:
  /// `label` names the column by which the header is known. If it is empty, a usual name does.
  PatientSheet(std::string_view text, const std::string& label);

  [[nodiscard]] std::size_t label_column() const { return label_column_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return header_.cells; }
  /// The rows that have a label.
  [[nodiscard]] const std::vector<CsvRow>& patients() const { return patients_; }
  /// The lines of the other rows below the header.
  [[nodiscard]] const std::vector<std::size_t>& unlabelled_lines() const { return unlabelled_; }

  /// The column of this very name or, failing that, of this name in another case or punctuation.
  /// `setting` is where the name came from.
  [[nodiscard]] std::size_t column(std::string_view name, std::string_view setting) const;
  /// Refuses a column whose very name another has too.
  void require_own_name(std::size_t column) const;
  /// Whether at least half of the cells that stand for a value are numbers. Grouped ones and bounds
  /// count, so that numbers() refuses them and their column is not passed over as text.
  [[nodiscard]] bool is_numeric(std::size_t column) const;
  /// [patients, columns], with NaN for a missing cell. All share one decimal mark.
  [[nodiscard]] std::vector<double> numbers(std::span<const std::size_t> columns) const;

  static std::string_view cell(const CsvRow& row, std::size_t column);
  [[noreturn]] void refuse(const CsvRow& row, std::size_t column, std::string_view problem) const;

 private:
  void check_widths() const;
  [[nodiscard]] char decimal_mark(std::span<const std::size_t> columns) const;

  CsvRow header_;
  std::size_t label_column_ = 0;
  std::vector<CsvRow> patients_;
  std::vector<std::size_t> unlabelled_;
};

}  // namespace fedbench
