// The one reader of tables: manifests, patients and symptoms. Its errors are InputErrors without
// the file's name.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "datasets/reading.hpp"
#include "datasets/tables/csv.hpp"

namespace fedbench {

bool is_workbook(const std::filesystem::path& file);
/// A text file in UTF-8, or a workbook's sheet as CSV.
std::string read_table_text(const std::filesystem::path& file, const ReadingOptions& options);

/// Whether a cell is empty, or like "NA", "n/a", "NULL", "-" and "?".
bool is_missing_cell(std::string_view cell);

/// Whether a header's `name` is the `wanted` one, in any letter case and punctuation.
bool is_same_name(std::string_view name, std::string_view wanted);

class Sheet {
 public:
  /// The header is the fullest row near the top with a cell that `is_key` accepts or, failing that,
  /// the first that is as wide as most rows.
  Sheet(std::string_view text, const std::function<bool(std::string_view)>& is_key);

  [[nodiscard]] const CsvRow& header() const { return header_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return header_.cells; }
  /// A column's name, or "column 3" if it has none.
  [[nodiscard]] std::string title(std::size_t column) const;
  [[nodiscard]] const std::vector<CsvRow>& rows() const { return rows_; }
  static std::string_view cell(const CsvRow& row, std::size_t column);
  [[nodiscard]] std::vector<std::string> cells(std::size_t column) const;

  /// Keeps the rows whose index `wanted` accepts, and refuses one of them that has lost a cell.
  void keep_rows(const std::function<bool(std::size_t)>& wanted);

  /// The column of this very name or, failing that, of this name in another case or punctuation.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  /// As `find`, for a name that `setting` gave. Throws if there is no such column.
  [[nodiscard]] std::size_t column(std::string_view name, std::string_view setting) const;
  /// The columns that have one of `names`, in their order.
  [[nodiscard]] std::vector<std::size_t> find_all(
      std::initializer_list<std::string_view> names) const;

  /// Calls `read`, and appends the sheet's header to any InputError that it throws.
  template <class Read>
  auto with_header(const Read& read) const try {
    return read();
  } catch (const InputError& error) {
    throw InputError(error.what() + header_text());
  }

 private:
  [[nodiscard]] std::string header_text() const;

  CsvRow header_;
  std::vector<CsvRow> rows_;
};

/// Collects a sheet's faulty cells, so that one error names them all.
class BadCells {
 public:
  explicit BadCells(const Sheet& sheet) : sheet_(sheet) {}

  void add(const CsvRow& row, std::size_t column, std::string problem);
  /// Throws InputError, with `advice`, if any cell was added.
  void refuse(std::string_view advice) const;

 private:
  const Sheet& sheet_;
  std::map<std::pair<std::size_t, std::string>, std::vector<std::size_t>> lines_;
};

}  // namespace fedbench
