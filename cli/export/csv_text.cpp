#include "cli/export/csv_text.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/text.hpp"

namespace fedbench {
namespace {

/// A spreadsheet that splits at semicolons or tabs does not see our quotation marks, so a cell may
/// also start after one of those, or after a line break.
std::string without_formulas(std::string_view text) {
  if (parse_number(text)) return std::string(text);
  constexpr std::string_view kFormulaSigns = "=+-@";
  constexpr std::string_view kCellEnds = ";\t\r\n";
  std::string safe;
  bool starts_cell = true;
  for (const char letter : text) {
    if (starts_cell && kFormulaSigns.find(letter) != std::string_view::npos) safe += '\'';
    safe += letter;
    if (letter != ' ' && letter != '"') {
      starts_cell = kCellEnds.find(letter) != std::string_view::npos;
    }
  }
  return safe;
}

std::string csv_cell(const std::string& text) { return quoted_cell(without_formulas(text)); }
std::string csv_cell(std::int64_t number) { return fmt::to_string(number); }
std::string csv_cell(double number) { return std::isnan(number) ? "" : fmt::to_string(number); }

}  // namespace

std::string quoted_cell(std::string_view text) {
  if (text.find_first_of(",;\"\t\r\n") == std::string_view::npos) return std::string(text);
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string csv_text(const Table& table) {
  std::string text;
  const auto add_line = [&](const auto& cell_of) {
    for (const Column& column : table.columns()) {
      text += cell_of(column);
      text += &column == &table.columns().back() ? '\n' : ',';
    }
  };
  add_line([](const Column& column) { return csv_cell(column.name); });
  for (std::size_t row = 0; row < table.rows(); ++row) {
    add_line([row](const Column& column) {
      return std::visit([row](const auto& cells) { return csv_cell(cells[row]); }, column.values);
    });
  }
  return text;
}

}  // namespace fedbench
