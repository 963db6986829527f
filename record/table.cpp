#include "record/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <unordered_map>

#include "core/error.hpp"

namespace fedbench {
namespace {

void pad(std::vector<std::int64_t>& values, std::size_t rows) { values.resize(rows, -1); }
void pad(std::vector<std::string>& values, std::size_t rows) { values.resize(rows); }
void pad(std::vector<double>& values, std::size_t rows) {
  values.resize(rows, std::numeric_limits<double>::quiet_NaN());
}

template <class T>
const std::vector<T>& values_of(const std::vector<Column>& columns, std::string_view name) {
  const auto column = std::ranges::find(columns, name, &Column::name);
  if (column == columns.end()) {
    throw InputError("a table of the record has no column \"{}\"", name);
  }
  const auto* values = std::get_if<std::vector<T>>(&column->values);
  if (values == nullptr) {
    throw InputError("the record's column \"{}\" has an unexpected type", name);
  }
  return *values;
}

/// Where each of `added` lies among the columns; new ones get the places after those. It throws
/// before anything has changed, so that a refused row leaves a table that can still be saved.
template <class Added>
std::vector<std::size_t> places_of(const std::vector<Added>& added,
                                   const std::vector<Column>& columns, const auto& type_of) {
  std::vector<std::size_t> places(added.size());
  std::iota(places.begin(), places.end(), 0);
  if (!std::ranges::equal(added, columns, {}, &Added::name, &Column::name)) {
    std::unordered_map<std::string_view, std::size_t> known;
    for (const Column& column : columns) known.emplace(column.name, known.size());
    std::vector<bool> given(columns.size() + added.size());
    for (std::size_t index = 0; index < added.size(); ++index) {
      places[index] = known.emplace(added[index].name, known.size()).first->second;
      if (given[places[index]])
        throw std::logic_error(fmt::format("a row has column \"{}\" twice", added[index].name));
      given[places[index]] = true;
    }
  }
  for (std::size_t index = 0; index < added.size(); ++index) {
    if (places[index] < columns.size() &&
        columns[places[index]].values.index() != type_of(added[index]))
      throw std::logic_error(fmt::format("column \"{}\" was given two types", added[index].name));
  }
  return places;
}

template <class T>
std::vector<T>& padded_column(std::vector<Column>& columns, std::size_t place,
                              const std::string& name, std::size_t rows, std::size_t room) {
  if (place == columns.size()) columns.push_back({name, std::vector<T>()});
  auto& values = std::get<std::vector<T>>(columns[place].values);
  values.reserve(room);
  pad(values, rows);
  return values;
}

void pad_all(std::vector<Column>& columns, std::size_t rows) {
  for (Column& column : columns) {
    std::visit([&](auto& values) { pad(values, rows); }, column.values);
  }
}

template <class T>
std::vector<T> pick(const std::vector<T>& values, const std::vector<std::size_t>& rows) {
  std::vector<T> picked;
  picked.reserve(rows.size());
  for (const std::size_t row : rows) picked.push_back(values[row]);
  return picked;
}

Table rows_of(const std::vector<Column>& all, const std::vector<std::size_t>& rows) {
  const auto picked = [&](const auto& values) { return Column::Values(pick(values, rows)); };
  std::vector<Column> columns;
  columns.reserve(all.size());
  for (const Column& column : all) {
    columns.push_back({column.name, std::visit(picked, column.values)});
  }
  return Table(std::move(columns));
}

}  // namespace

Row operator+(Row left, const Row& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::size_t Column::size() const {
  return std::visit([](const auto& cells) { return cells.size(); }, values);
}

Table::Table(std::vector<Column> columns)
    : columns_(std::move(columns)), rows_(columns_.empty() ? 0 : columns_.front().size()) {
  for (const Column& column : columns_) {
    if (column.size() != rows_) {
      throw InputError("column \"{}\" has {} rows, but \"{}\" has {}", column.name, column.size(),
                       columns_.front().name, rows_);
    }
  }
}

void Table::append(const Row& row) {
  const auto places = places_of(row, columns_, [](const Field& one) { return one.value.index(); });
  for (auto place = places.begin(); const Field& field : row) {
    const auto push = [&]<class T>(const T& cell) {
      padded_column<T>(columns_, *place++, field.name, rows_, room_).push_back(cell);
    };
    std::visit(push, field.value);
  }
  ++rows_;
  if (row.size() < columns_.size()) pad_all(columns_, rows_);
}

void Table::append_rows(const Table& other) {
  const auto places =
      places_of(other.columns_, columns_, [](const Column& one) { return one.values.index(); });
  for (auto place = places.begin(); const Column& added : other.columns_) {
    const auto extend = [&]<class T>(const std::vector<T>& cells) {
      std::vector<T>& values = padded_column<T>(columns_, *place++, added.name, rows_, room_);
      values.insert(values.end(), cells.begin(), cells.end());
    };
    std::visit(extend, added.values);
  }
  rows_ += other.rows_;
  pad_all(columns_, rows_);
}

void Table::truncate(std::size_t rows) {
  rows_ = std::min(rows_, rows);
  pad_all(columns_, rows_);
  for (auto& [name, stored] : stored_)
    stored.chunks.resize(std::min(stored.chunks.size(), rows_ / kChunkRows));
}

void Table::sort_by(std::string_view column) {
  if (rows_ == 0 || std::ranges::is_sorted(integers(column))) return;
  std::vector<std::size_t> rows(rows_);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&keys = integers(column)](auto row) { return keys[row]; });
  for (Column& one : columns_)
    std::visit([&](auto& values) { values = pick(values, rows); }, one.values);
  stored_.clear();
}

bool Table::has(std::string_view column) const {
  return std::ranges::find(columns_, column, &Column::name) != columns_.end();
}

const std::vector<std::int64_t>& Table::integers(std::string_view column) const {
  return values_of<std::int64_t>(columns_, column);
}

const std::vector<double>& Table::reals(std::string_view column) const {
  return values_of<double>(columns_, column);
}

const std::vector<std::string>& Table::texts(std::string_view column) const {
  return values_of<std::string>(columns_, column);
}

Table Table::where(const Row& wanted) const {
  if (rows_ == 0) return *this;
  std::vector<std::size_t> rows(rows_);
  std::iota(rows.begin(), rows.end(), 0);
  for (const Field& field : wanted) {
    const auto keep_equal = [&]<class T>(const T& cell) {
      const std::vector<T>& values = values_of<T>(columns_, field.name);
      std::erase_if(rows, [&](std::size_t row) { return values[row] != cell; });
    };
    std::visit(keep_equal, field.value);
  }
  return rows_of(columns_, rows);
}

Table Table::slice(std::size_t first, std::size_t end) const {
  std::vector<std::size_t> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return rows_of(columns_, rows);
}

}  // namespace fedbench
