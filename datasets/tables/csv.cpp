#include "datasets/tables/csv.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

/// Rows are limited because a parsed row takes many times its text's size in memory.
constexpr std::size_t kMaxCsvRows = 2'000'000;

/// Reads RFC 4180, and what people type: blanks may surround a quoted cell, and a quote that
/// neither starts nor ends a cell is text. Debian and conda-forge share no library that does so.
class CsvTokeniser {
 public:
  explicit CsvTokeniser(char separator) : separator_(separator) {}

  std::vector<CsvRow>& read(std::string_view text) {
    while (!text.empty()) {
      const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
      for (const char letter : text.substr(0, end)) take(letter);
      take('\n');
      text.remove_prefix(end);
      text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
      if (rows_.size() > kMaxCsvRows) {
        throw InputError("line {}: past the limit of {} rows", line_, kMaxCsvRows);
      }
      ++line_;
    }
    return rows_;
  }

  void require_closed_quotes() const {
    if (place_ == Place::in_quotes) {
      throw InputError("line {}: a quotation mark is never closed", row_.line);
    }
  }

 private:
  /// In `after_mark`, the quote stays in `cell_` until the cell's end shows it to be the closer.
  enum class Place { before_cell, in_bare_cell, in_quotes, after_mark };

  void take(char letter) {
    const bool is_mark = letter == '"';
    const bool is_blank = letter == ' ' || letter == '\t';
    if (place_ != Place::in_quotes && (letter == separator_ || letter == '\n')) {
      end_cell();
      if (letter == '\n') end_row();
    } else if (place_ == Place::before_cell && (is_mark || is_blank)) {
      if (is_mark) place_ = Place::in_quotes;
    } else if (place_ == Place::before_cell || place_ == Place::in_bare_cell) {
      place_ = Place::in_bare_cell;
      cell_ += letter;
    } else if (place_ == Place::after_mark && is_mark && cell_.ends_with('"')) {
      place_ = Place::in_quotes;  // A doubled mark stands for one.
    } else {
      cell_ += letter;
      if (!is_blank && place_ == Place::after_mark) row_.has_lone_mark = true;
      if (!is_blank) place_ = is_mark ? Place::after_mark : Place::in_quotes;
    }
  }

  void end_cell() {
    if (place_ == Place::after_mark) cell_.erase(cell_.rfind('"'));
    row_.cells.emplace_back(trimmed(cell_));
    cell_.clear();
    place_ = Place::before_cell;
  }

  void end_row() {
    CsvRow row = std::exchange(row_, {.line = line_ + 1});
    row.width = row.cells.size();
    row.separator = separator_;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) rows_.push_back(std::move(row));
  }

  char separator_;
  Place place_ = Place::before_cell;
  std::size_t line_ = 1;
  std::string cell_;
  CsvRow row_{.line = 1};
  std::vector<CsvRow> rows_;
};

/// Whether a quoted cell with line breaks is really several rows: its first line has the separators
/// that its row lacks, and `needed` separators have no space after them, unlike prose.
bool reads_as_rows(std::string_view cell, char separator, std::ptrdiff_t later_columns,
                   std::ptrdiff_t needed) {
  std::ptrdiff_t tight = 0;
  for (std::size_t at = 0; at < cell.size(); ++at) {
    if (cell[at] == separator && !cell.substr(at + 1).starts_with(' ')) ++tight;
  }
  return tight >= needed &&
         std::ranges::count(cell.substr(0, cell.find('\n')), separator) == later_columns;
}

/// A stray quotation mark opens a cell that the next one closes, perhaps many rows later. Such a
/// cell holds a row's separators for each of its line breaks.
void refuse_swallowed_rows(const CsvRow& row, const CsvRow& header) {
  const std::ptrdiff_t separators = std::ssize(header.cells) - 1;
  for (std::ptrdiff_t column = 0; separators > 0 && column < std::ssize(row.cells); ++column) {
    const std::string& cell = row.cells[column];
    const std::ptrdiff_t breaks = std::ranges::count(cell, '\n');
    const std::ptrdiff_t needed = breaks * separators;
    if (breaks == 0 || std::ranges::count(cell, row.separator) < needed) continue;
    if (!row.has_lone_mark && !reads_as_rows(cell, row.separator, separators - column, needed)) {
      continue;
    }
    throw InputError(
        "line {}: a quotation mark makes one cell of the next {} rows; close or remove it",
        row.line, breaks);
  }
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text,
                              const std::function<bool(const CsvRow&)>& is_header) {
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvTokeniser tokeniser(separator);
    std::vector<CsvRow>& rows = tokeniser.read(text);
    rows.erase(rows.begin(), std::ranges::find_if(rows, is_header));
    if (rows.empty()) continue;
    tokeniser.require_closed_quotes();
    for (const CsvRow& row : rows) refuse_swallowed_rows(row, rows[0]);
    const auto repeats_header = [&](const CsvRow& row) { return row.cells == rows[0].cells; };
    rows.erase(std::remove_if(rows.begin() + 1, rows.end(), repeats_header), rows.end());
    return std::move(rows);
  }
  return {};
}

void refuse_short_header(std::span<const CsvRow> rows) {
  const CsvRow& header = rows.front();
  const auto is_one_wider = [&](const CsvRow& row) { return row.width == header.width + 1; };
  const auto fills_it = [&](const CsvRow& row) { return row.cells.size() > header.width; };
  if (!std::ranges::all_of(rows.subspan(1), is_one_wider) || std::ranges::none_of(rows, fills_it)) {
    return;
  }
  throw InputError(
      "line {}: the header has {} cells, but every row has {}. If the rows start with their names, "
      "as R's write.table has them, save with row.names = FALSE or with write.csv; otherwise add "
      "the missing name, or quote any cell that holds the separator",
      header.line, header.width, header.width + 1);
}

}  // namespace fedbench
