#include "datasets/tables/sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/python.hpp"

namespace fedbench {
namespace {

std::size_t filled_cells(const CsvRow& row) {
  return row.cells.size() - std::ranges::count(row.cells, "");
}

/// The layout that a text's first rows suggest, after trying every separator.
struct SheetTop {
  char separator = ',';
  std::size_t width = 1;      ///< The commonest number of cells in a row, above 1.
  std::size_t key_cells = 0;  ///< The most filled cells in a row with a key and no number.
};

SheetTop survey_top(std::string_view text, const std::function<bool(const CsvRow&)>& has_key) {
  constexpr std::size_t kTopBytes = 1 << 16;
  SheetTop top;
  std::map<std::pair<char, std::size_t>, std::size_t> rows_of_shape;
  std::pair<std::size_t, std::size_t> best;
  parse_csv(text.substr(0, kTopBytes), [&](const CsvRow& row) {
    // A title may hold a key too ("Outcome:,COVID"), but it fills fewer cells.
    if (has_key(row) && std::ranges::none_of(row.cells, is_number)) {
      top.key_cells = std::max(top.key_cells, filled_cells(row));
    }
    const std::pair score(++rows_of_shape[{row.separator, row.width}], row.width);
    if (row.width > 1 && score > best) {
      best = score;
      top.separator = row.separator;
      top.width = row.width;
    }
    return false;
  });
  return top;
}

std::vector<CsvRow> rows_from_header(std::string_view text,
                                     const std::function<bool(std::string_view)>& is_key) {
  const auto has_key = [&](const CsvRow& row) { return std::ranges::any_of(row.cells, is_key); };
  const SheetTop top = survey_top(text, has_key);
  const std::size_t least = std::max(top.key_cells, std::min<std::size_t>(top.width, 2));
  std::vector<CsvRow> rows = parse_csv(
      text, [&](const CsvRow& row) { return filled_cells(row) >= least && has_key(row); });
  if (!rows.empty()) return rows;
  return parse_csv(text, [&](const CsvRow& row) {
    return row.separator == top.separator && 2 * filled_cells(row) > top.width;
  });
}

}  // namespace

bool is_workbook(const std::filesystem::path& file) {
  return is_one_of(lower_case(file.extension().string()), {".xlsx", ".xlsm"});
}

std::string read_table_text(const std::filesystem::path& file, const ReadingOptions& options) {
  if (is_workbook(file)) {
    return report_package_output(
        {"openpyxl"}, {"sheet", std::filesystem::absolute(file), "--name=" + options.sheet});
  }
  return to_utf8(read_whole_file(file), options.encoding);
}

bool is_missing_cell(std::string_view cell) {
  return cell.size() <= 6 &&
         is_one_of(lower_case(cell), {"", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "null",
                                      "#null!", "\\n", "-", "--", "\u2013", "\u2014", "?", "."});
}

bool is_same_name(std::string_view name, std::string_view wanted) {
  const std::string bare = bare_name(wanted);
  return bare.empty() ? !name.empty() && name == wanted : bare_name(name) == bare;
}

Sheet::Sheet(std::string_view text, const std::function<bool(std::string_view)>& is_key)
    : rows_(rows_from_header(text, is_key)) {
  if (rows_.empty()) throw InputError("there is no header: the file is empty, or is no table");
  refuse_short_header(rows_);
  header_ = std::move(rows_.front());
  rows_.erase(rows_.begin());
  if (std::ranges::all_of(names(), [](auto& x) { return is_number(x) || is_missing_cell(x); })) {
    throw InputError("line {} has only numbers: put a header above it that names the columns",
                     header_.line);
  }
  if (rows_.empty()) throw InputError("there are no rows below the header");
  BadCells bad(*this);
  for (const CsvRow& row : rows_) {
    if (row.cells.size() <= names().size()) continue;
    // The last columns may have no name, so long as the header has their separators.
    if (row.width <= header_.width) {
      header_.cells.resize(row.cells.size());
    } else {
      bad.add(row, names().size(), "the row has more cells than the header");
    }
  }
  with_header([&] { bad.refuse("Quote any cell that holds the separator."); });
}

std::string Sheet::title(std::size_t column) const {
  const std::string_view name = cell(header_, column);
  return name.empty() ? fmt::format("column {}", column + 1) : fmt::format("{:.60}", name);
}

std::string_view Sheet::cell(const CsvRow& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column] : std::string_view();
}

std::vector<std::string> Sheet::cells(std::size_t column) const {
  std::vector<std::string> all;
  all.reserve(rows_.size());
  for (const CsvRow& row : rows_) all.emplace_back(cell(row, column));
  return all;
}

void Sheet::keep_rows(const std::function<bool(std::size_t)>& wanted) {
  std::vector<CsvRow> kept;
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    if (wanted(index)) kept.push_back(std::move(rows_[index]));
  }
  rows_ = std::move(kept);

  // A file may leave out the empty cells at the ends of its rows. In one that writes them, a short
  // row has lost a cell, and those after it stand in the wrong columns.
  const auto is_short = [this](const CsvRow& row) { return row.width < names().size(); };
  const auto is_padded = [&](const CsvRow& row) {
    return !is_short(row) && row.cells.size() < names().size();
  };
  if (std::ranges::count_if(rows_, is_short) > std::ranges::count_if(rows_, is_padded)) return;
  BadCells bad(*this);
  for (const CsvRow& row : rows_) {
    if (is_short(row)) bad.add(row, row.width, "the row has fewer cells than the header");
  }
  bad.refuse("Put back the cell that is lost.");
}

std::optional<std::size_t> Sheet::find(std::string_view name) const {
  for (const bool exactly : {true, false}) {
    std::vector<std::size_t> found;
    for (std::size_t index = 0; index < names().size(); ++index) {
      const std::string& own = names()[index];
      if (exactly ? own == name : is_same_name(own, name)) found.push_back(index);
    }
    if (found.size() == 1) return found.front();
    if (found.empty()) continue;
    throw InputError("columns {} and {} both go by the name {}; rename or remove one", found[0] + 1,
                     found[1] + 1, excerpt(name));
  }
  return std::nullopt;
}

std::size_t Sheet::column(std::string_view name, std::string_view setting) const {
  if (const std::optional<std::size_t> found = find(name)) return *found;
  throw InputError("there is no column {} ({})", excerpt(name), setting);
}

std::vector<std::size_t> Sheet::find_all(std::initializer_list<std::string_view> names) const {
  std::vector<std::size_t> found;
  for (const std::string_view name : names) {
    for (std::size_t index = 0; index < header_.cells.size(); ++index) {
      if (bare_name(header_.cells[index]) != name) continue;
      found.push_back(column(header_.cells[index], ""));  // Throws if two columns share the name.
    }
  }
  return found;
}

std::string Sheet::header_text() const {
  constexpr std::size_t kMaxNames = 80;
  std::vector<std::string> titles;
  titles.reserve(names().size());
  for (std::size_t index = 0; index < names().size(); ++index) titles.push_back(title(index));
  return fmt::format("\nLine {} has: {}", header_.line, first_few(titles, kMaxNames));
}

void BadCells::add(const CsvRow& row, std::size_t column, std::string problem) {
  lines_[{column, std::move(problem)}].push_back(row.line);
}

void BadCells::refuse(std::string_view advice) const {
  constexpr std::size_t kMaxFaults = 100;
  constexpr std::size_t kMaxLines = 20;
  if (lines_.empty()) return;
  std::multimap<std::size_t, std::string> by_first_line;
  for (const auto& [fault, lines] : lines_) {
    const auto& [column, problem] = fault;
    const std::string_view name = Sheet::cell(sheet_.header(), column);
    std::vector<std::string> more;
    for (const std::size_t line : std::span(lines).subspan(1)) more.push_back(fmt::to_string(line));
    by_first_line.emplace(
        lines.front(),
        fmt::format("line {}, column {}{}: {}{}", lines.front(), column + 1,
                    name.empty() ? "" : fmt::format(" ({:.60})", name), problem,
                    more.empty() ? "" : "; also on line " + first_few(more, kMaxLines)));
  }
  std::vector<std::string> faults;
  for (auto& [line, fault] : by_first_line) faults.push_back(std::move(fault));
  throw InputError("{}\n{}", first_few(faults, kMaxFaults, "\n"), advice);
}

}  // namespace fedbench
