// A table of the run record: named columns of equal length, held in memory.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace fedbench {

using Cell = std::variant<std::int64_t, double, std::string>;

/// A cell and the name of its column. Any integer or bool is an int64, and any float a double.
struct Field {
  Field(std::string column, std::integral auto number)
      : name(std::move(column)), value(static_cast<std::int64_t>(number)) {}
  Field(std::string column, std::floating_point auto number)
      : name(std::move(column)), value(static_cast<double>(number)) {}
  Field(std::string column, std::string_view text)
      : name(std::move(column)), value(std::string(text)) {}

  std::string name;
  Cell value;
};

/// `Row{{"method", "central"}, {"round", 1}} + metric_columns(metrics)`
using Row = std::vector<Field>;
Row operator+(Row left, const Row& right);

struct Column {
  using Values =
      std::variant<std::vector<std::int64_t>, std::vector<double>, std::vector<std::string>>;

  std::string name;
  Values values;

  [[nodiscard]] std::size_t size() const;
};

/// The full chunks of a column, compressed, as the record's last save made them.
struct StoredChunks {
  struct Chunk {
    std::uint32_t skipped_filters;
    std::string bytes;
  };
  std::size_t cell_bytes = 0;
  std::vector<Chunk> chunks;
};

class Table {
 public:
  Table() = default;
  /// Throws InputError if the columns differ in length.
  explicit Table(std::vector<Column> columns);

  /// A column takes its type from its first cell. Cells that a row leaves out, and those of earlier
  /// rows in a new column, are undefined: -1, NaN or "".
  void append(const Row& row);
  /// Appends every row of `other`, as `append` does.
  void append_rows(const Table& other);
  /// Makes room for so many rows, in the columns that are yet to come too.
  void reserve(std::size_t rows) { room_ = rows; }
  /// Keeps the first `rows` rows.
  void truncate(std::size_t rows);
  void clear() { *this = {}; }

  [[nodiscard]] std::size_t rows() const { return rows_; }
  /// The columns, in the order in which they first appeared.
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] bool has(std::string_view column) const;

  /// These throw InputError, naming the column, if it is missing or of another type.
  [[nodiscard]] const std::vector<std::int64_t>& integers(std::string_view column) const;
  [[nodiscard]] const std::vector<double>& reals(std::string_view column) const;
  [[nodiscard]] const std::vector<std::string>& texts(std::string_view column) const;

  /// The rows that hold every one of these cells: `where({{"split", "test"}, {"client", -1}})`.
  [[nodiscard]] Table where(const Row& wanted) const;
  /// The rows [first, end).
  [[nodiscard]] Table slice(std::size_t first, std::size_t end) const;
  /// Orders the rows by an integer column. Equal ones keep their order.
  void sort_by(std::string_view column);

  /// For write_record, so that a checkpoint compresses only the new rows. The table drops the
  /// chunks whose rows it changes.
  [[nodiscard]] StoredChunks& stored_chunks(const std::string& column) const {
    return stored_[column];
  }
  static constexpr std::size_t kChunkRows = 4096;

 private:
  mutable std::map<std::string, StoredChunks> stored_;
  std::vector<Column> columns_;
  std::size_t rows_ = 0;
  std::size_t room_ = 0;
};

/// The distinct values, in the order in which they first appear.
template <class T>
std::vector<T> distinct(const std::vector<T>& values) {
  std::vector<T> result;
  std::set<T> seen;
  for (const T& value : values) {
    if (seen.insert(value).second) result.push_back(value);
  }
  return result;
}

}  // namespace fedbench
