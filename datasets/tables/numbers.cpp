#include "datasets/tables/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/names.hpp"

namespace fedbench {
namespace {

/// A value up to this limit fits a float, and sums of its square fit a double.
constexpr double kLargestCellValue = 1e30;

/// As parse_number, but also "12 345" and, where `mark` is the comma, "1.234,5".
std::optional<double> parse_grouped(std::string_view text, char mark) {
  constexpr std::string_view kNumerals = "0123456789";
  constexpr std::size_t kLongest = 40;
  if (const std::optional<double> plain = parse_number(text, mark)) return plain;
  const std::size_t first = text.find_first_of(kNumerals);
  const std::size_t lead_end = text.find_first_not_of(kNumerals, first);
  if (text.size() > kLongest || lead_end == std::string_view::npos || lead_end - first > 3 ||
      text[first] == '0') {
    return std::nullopt;
  }
  for (const std::string_view gap :
       {" ", "\u00A0", "\u202F", "'", "\u2019", mark == '.' ? "," : "."}) {
    std::string plain(text);
    for (std::size_t at = lead_end; std::string_view(plain).substr(at).starts_with(gap); at += 3) {
      const std::size_t group = at + gap.size();
      if (std::min(plain.find_first_not_of(kNumerals, group), plain.size()) != group + 3) break;
      plain.erase(at, gap.size());
    }
    if (const std::optional<double> number = parse_number(plain, mark)) return number;
  }
  return std::nullopt;
}

/// The "5" of "<5", as a laboratory reports a value that it cannot resolve; else the whole text.
std::string_view limit_of(std::string_view text) {
  for (const std::string_view sign : {"<=", ">=", "<", ">", "\u2264", "\u2265"}) {
    if (text.starts_with(sign)) return trimmed(text.substr(sign.size()));
  }
  return text;
}

bool is_any_number(std::string_view text) {
  return parse_grouped(text, '.') || parse_grouped(text, ',');
}

/// What a column's numbers say about the decimal mark.
struct MarkEvidence {
  std::int64_t points = 0;  ///< Numbers that parse only with a decimal point.
  std::int64_t commas = 0;
  bool fractions = false;            ///< A number that fits only one mark is like "1.5".
  bool grouped = false;              ///< A number that fits only one mark is like "1,234.5".
  bool has_bare = false;             ///< Some number other than 0 reads the same with either mark.
  const CsvRow* doubtful = nullptr;  ///< The first like "2.102", which has two readings.
};

MarkEvidence evidence_in(const Sheet& sheet, std::size_t column) {
  MarkEvidence evidence;
  for (const CsvRow& row : sheet.rows()) {
    const std::string_view text = limit_of(Sheet::cell(row, column));
    const std::optional<double> by_point = parse_grouped(text, '.');
    const std::optional<double> by_comma = parse_grouped(text, ',');
    evidence.points += by_point && !by_comma ? 1 : 0;
    evidence.commas += by_comma && !by_point ? 1 : 0;
    if (by_point.has_value() != by_comma.has_value()) {
      (is_number(text) ? evidence.fractions : evidence.grouped) = true;
    }
    if (!by_point || !by_comma) continue;
    evidence.has_bare |= by_point == by_comma && by_point != 0;
    if (by_point != by_comma && evidence.doubtful == nullptr) evidence.doubtful = &row;
  }
  return evidence;
}

char decimal_mark(const Sheet& sheet, std::span<const std::size_t> columns) {
  std::vector<MarkEvidence> all;
  std::int64_t lead_of_commas = 0;
  for (const std::size_t column : columns) {
    all.push_back(evidence_in(sheet, column));
    lead_of_commas += all.back().commas - all.back().points;
  }
  const char separator = sheet.header().separator;
  const char mark = lead_of_commas > 0 || (lead_of_commas == 0 && separator == ';') ? ',' : '.';
  BadCells bad(sheet);
  for (std::size_t index = 0; index < columns.size(); ++index) {
    const auto [points, commas, fractions, grouped, has_bare, row] = all[index];
    if (row == nullptr) continue;
    const std::string_view text = Sheet::cell(*row, columns[index]);
    const bool is_grouped = text.find(mark) == std::string_view::npos;
    // "1,234" among numbers like 1.5 may be a typo. If neither mark has more evidence, such a
    // number is in doubt as a fraction beside whole numbers, or where the separator is no comma.
    const bool in_doubt = lead_of_commas != 0 ? is_grouped && fractions && !grouped
                                              : separator != ',' || (!is_grouped && has_bare);
    if (in_doubt) bad.add(*row, columns[index], excerpt(text) + " may be a fraction, or thousands");
  }
  bad.refuse(fmt::format("Name the decimal mark: {} or {}", set_option("data.decimal", "."),
                         set_option("data.decimal", ",")));
  return mark;
}

}  // namespace

bool is_gap(std::string_view cell, const ReadingOptions& options) {
  return is_missing_cell(cell) || std::ranges::any_of(options.missing, [cell](const auto& listed) {
           return canonical_value(listed) == canonical_value(cell);
         });
}

bool is_numeric(const Sheet& sheet, std::size_t column, const ReadingOptions& options) {
  std::size_t filled = 0;
  std::size_t numeric = 0;
  for (const CsvRow& row : sheet.rows()) {
    const std::string_view text = Sheet::cell(row, column);
    if (is_gap(text, options)) continue;
    const bool number = is_any_number(limit_of(text));
    if (!number && (says_unknown(text) || is_one_of(bare_name(text), {"", "none"}))) continue;
    ++filled;
    if (number) ++numeric;
  }
  return numeric > 0 && 2 * numeric >= filled;
}

std::vector<std::vector<double>> read_numbers(const Sheet& sheet,
                                              std::span<const std::size_t> columns,
                                              const ReadingOptions& options) {
  constexpr std::size_t kMaxSuggested = 100;
  const char mark = options.decimal ? *options.decimal : decimal_mark(sheet, columns);
  std::vector<std::vector<double>> numbers;
  BadCells bad(sheet);
  std::set<std::string> unread(options.missing.begin(), options.missing.end());
  bool has_bounds = false;
  for (const std::size_t column : columns) {
    std::vector<double>& values = numbers.emplace_back();
    for (const CsvRow& row : sheet.rows()) {
      const std::string_view text = Sheet::cell(row, column);
      values.push_back(std::numeric_limits<double>::quiet_NaN());
      if (is_gap(text, options)) continue;
      const std::optional<double> value = parse_grouped(limit_of(text), mark);
      const bool is_bound = value && limit_of(text) != text && !options.bounds_as_limits;
      if (value && !is_bound && std::abs(*value) <= kLargestCellValue) {
        values.back() = *value + 0.0;  // Adding 0.0 turns -0 into 0.
        continue;
      }
      std::string problem = "is not a number";
      if (value) problem = fmt::format("is past the limit of {:g}", kLargestCellValue);
      if (is_bound) problem = "is a bound, not a number";
      if (!value && is_any_number(text))
        problem += fmt::format(" with the decimal mark \"{}\"", mark);
      bad.add(row, column, fmt::format("{} {}", excerpt(text), problem));
      has_bounds |= is_bound;
      if (!is_bound && unread.size() < kMaxSuggested) unread.emplace(text);
    }
  }
  std::string advice = "Mend these cells, or add:";
  if (has_bounds) advice += " --set data.bounds=limit";
  if (unread.size() > std::set(options.missing.begin(), options.missing.end()).size()) {
    advice += ' ' + set_list_option("data.missing", std::vector(unread.begin(), unread.end()));
  }
  bad.refuse(advice +
             "\ndata.missing takes cells as gaps, data.bounds=limit reads <5 as 5, and "
             "data.categorical reads a column as categories.");
  return numbers;
}

}  // namespace fedbench
