#include "datasets/readers/csv.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "datasets/readers/text.hpp"
#include "kernels/error.hpp"

namespace fedbench {
namespace {

/// A row takes many times its size in memory.
constexpr std::size_t kMostCsvRows = 2'000'000;

/// Feeds libcsv one line at a time, since it keeps no line numbers.
class CsvTokeniser {
 public:
  CsvTokeniser(char separator, std::size_t text_bytes) {
    csv_init(&parser_, CSV_REPALL_NL);
    csv_set_delim(&parser_, separator);
    // By default the cell's buffer grows by 128 bytes at a time.
    csv_set_blk_size(&parser_, std::min<std::size_t>(text_bytes + 1, 1 << 20));
  }
  CsvTokeniser(const CsvTokeniser&) = delete;
  CsvTokeniser& operator=(const CsvTokeniser&) = delete;
  ~CsvTokeniser() { csv_free(&parser_); }

  std::vector<CsvRow>& read(std::string_view text) {
    while (!text.empty()) {
      const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
      feed(text.substr(0, end));
      feed("\n");
      text.remove_prefix(end);
      text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
      if (rows_.size() > kMostCsvRows) {
        throw InputError(fmt::format("line {}: past the limit of {} rows", line_, kMostCsvRows));
      }
      ++line_;
    }
    return rows_;
  }

  void require_closed_quotes() const {
    if (row_.line != line_) {
      throw InputError(fmt::format("line {}: a quotation mark is never closed", row_.line));
    }
  }

 private:
  void feed(std::string_view text) {
    if (csv_parse(&parser_, text.data(), text.size(), end_cell, end_row, this) != text.size()) {
      throw InputError(csv_strerror(csv_error(&parser_)));
    }
  }

  static void end_cell(void* cell, std::size_t size, void* tokeniser) {
    static_cast<CsvTokeniser*>(tokeniser)->row_.cells.emplace_back(
        trimmed({static_cast<const char*>(cell), size}));
  }

  static void end_row(int /*terminator*/, void* tokeniser) {
    auto& self = *static_cast<CsvTokeniser*>(tokeniser);
    CsvRow row = std::exchange(self.row_, {.line = self.line_ + 1});
    row.width = row.cells.size();
    row.separator = static_cast<char>(csv_get_delim(&self.parser_));
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) self.rows_.push_back(std::move(row));
  }

  csv_parser parser_{};
  std::size_t line_ = 1;
  CsvRow row_{.line = 1};
  std::vector<CsvRow> rows_;
};

/// A stray quotation mark opens a cell that the next one closes, perhaps many rows later. Such a
/// cell holds a row's separators for each of its line breaks.
void refuse_swallowed_rows(const CsvRow& row, const CsvRow& header) {
  if (header.cells.size() < 2) return;
  for (const std::string& cell : row.cells) {
    const std::ptrdiff_t breaks = std::ranges::count(cell, '\n');
    if (breaks == 0 ||
        std::ranges::count(cell, row.separator) < breaks * (std::ssize(header.cells) - 1)) {
      continue;
    }
    throw InputError(fmt::format(
        "line {}: a quotation mark makes one cell of the next {} rows; close or remove it",
        row.line, breaks));
  }
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text,
                              const std::function<bool(const CsvRow&)>& is_header) {
  if (text.find('\0') != std::string_view::npos) {
    throw InputError("not UTF-8 text (a workbook, an archive or UTF-16?); save it as CSV UTF-8");
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvTokeniser tokeniser(separator, text.size());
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
  throw InputError(fmt::format(
      "line {}: the header has {} cells, but every row has {}. If the rows start with their names, "
      "as R's write.table has them, save with row.names = FALSE or with write.csv; otherwise add "
      "the missing name, or quote any cell that holds the separator",
      header.line, header.width, header.width + 1));
}

}  // namespace fedbench
