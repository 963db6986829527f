// The digest of a record's results. Its bytes are part of the format: see docs/record.md.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/sha256.hpp"
#include "record/record.hpp"

namespace fedbench {
namespace {

void encode(std::string& bytes, std::int64_t number) {
  static_assert(std::endian::native == std::endian::little);
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

/// Every NaN is encoded alike, since its sign and payload depend on the processor that made it.
void encode(std::string& bytes, double number) {
  constexpr std::int64_t kQuietNan = 0x7FF8'0000'0000'0000;
  encode(bytes, std::isnan(number) ? kQuietNan : std::bit_cast<std::int64_t>(number));
}

void encode(std::string& bytes, const std::string& text) {
  encode(bytes, std::int64_t{std::ssize(text)});
  bytes += text;
}

using SortedColumns = std::map<std::string, const Column::Values*>;

/// Each row as a view of `bytes`: one allocation for all, since a table may have millions.
std::vector<std::string_view> encoded_rows(const SortedColumns& columns, std::size_t count,
                                           std::string& bytes) {
  std::size_t size = count * columns.size() * sizeof(std::int64_t);
  for (const auto& [name, values] : columns) {
    if (const auto* texts = std::get_if<std::vector<std::string>>(values)) {
      for (const std::string& text : *texts) size += text.size();
    }
  }
  bytes.reserve(size);
  std::vector<std::string_view> rows(count);
  for (std::size_t row = 0; row < count; ++row) {
    const std::size_t first = bytes.size();
    for (const auto& [name, values] : columns) {
      std::visit([&](const auto& cells) { encode(bytes, cells[row]); }, *values);
    }
    rows[row] = std::string_view(bytes).substr(first);
  }
  return rows;
}

void add_table(Sha256& hash, const std::string& name, const Table& table) {
  SortedColumns columns;
  for (const Column& column : table.columns()) columns[column.name] = &column.values;

  std::string header;
  encode(header, name);
  encode(header, static_cast<std::int64_t>(table.rows()));
  encode(header, static_cast<std::int64_t>(columns.size()));
  for (const auto& [column, values] : columns) {
    encode(header, column);
    header += std::array{'i', 'f', 's'}[values->index()];
  }
  std::string bytes;
  std::vector<std::string_view> rows = encoded_rows(columns, table.rows(), bytes);
  std::ranges::sort(rows);
  hash.add(header);
  for (const std::string_view row : rows) hash.add(row);
}

}  // namespace

std::string Record::digest() const {
  Sha256 hash;
  for (const auto& [name, content] : results) {
    if (content.rows() > 0) add_table(hash, name, content);
  }
  return hash.finish();
}

}  // namespace fedbench
