#include "datasets/readers/patient_sheet.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "datasets/readers/text.hpp"
#include "kernels/error.hpp"

namespace fedbench {
namespace {

/// Its square still fits a double many times over, and it fits a float.
constexpr double kLargestCellValue = 1e30;
constexpr std::string_view kDigits = "0123456789";

bool is_usual_label_name(std::string_view name) {
  return is_one_of(bare_name(name), {"label", "target", "class", "diagnosis", "outcome"});
}

/// The first sixty, for a message.
std::string column_list(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 60;
  std::vector<std::string_view> shown;
  for (const std::string& name : names) {
    if (!name.empty() && shown.size() < kShown) shown.emplace_back(name);
  }
  return fmt::format("{:.2000}{}", fmt::format("{}", fmt::join(shown, ", ")),
                     names.size() > kShown ? ", ..." : "");
}

/// The likeliest header of a file that lacks the label: the first of its widest rows.
[[noreturn]] void refuse_headerless(std::string_view text, const std::string& label) {
  CsvRow widest;
  parse_csv(text, [&widest](const CsvRow& row) {
    if (row.cells.size() > widest.cells.size()) widest = row;
    return false;
  });
  if (widest.cells.size() < 2) {
    throw InputError(
        "this is no table of patients, which has a header and a row for each patient, with commas, "
        "semicolons or tabs between the cells");
  }
  throw InputError(
      fmt::format("{}: name the column of diagnoses with --set data.label=NAME. Line {} has: {}",
                  label.empty() ? "no column is named label, target, class, diagnosis or outcome"
                                : fmt::format("there is no column \"{}\"", label),
                  widest.line, column_list(widest.cells)));
}

[[noreturn]] void refuse_namesakes(const CsvRow& header, std::size_t first, std::size_t second,
                                   std::string_view name) {
  throw InputError(
      fmt::format("line {}: columns {} and {} both go by the name \"{}\"; rename or remove one",
                  header.line, first + 1, second + 1, name));
}

/// Like "12 345" or "1.234,5", but not a date or a telephone number.
bool has_grouped_thousands(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  if (text.size() > kLongest) return false;
  for (const std::string_view gap : {" ", "\u00A0", "\u202F", "'", "\u2019", ",", "."}) {
    std::string plain(text);
    for (std::size_t at = 0; (at = plain.find(gap, at)) != std::string::npos;) {
      const std::size_t group = at + gap.size();
      if (std::min(plain.find_first_not_of(kDigits, group), plain.size()) != group + 3) break;
      plain.erase(at, gap.size());
    }
    if (plain.size() < text.size() && is_number(plain)) return true;
  }
  return false;
}

/// Like "<5", as a laboratory reports a value that it cannot resolve.
bool is_bound(std::string_view text) {
  for (const std::string_view sign : {"<=", ">=", "<", ">", "\u2264", "\u2265"}) {
    if (text.starts_with(sign)) return is_number(trimmed(text.substr(sign.size())));
  }
  return false;
}

std::size_t filled_cells(const CsvRow& row) {
  return row.cells.size() - std::ranges::count(row.cells, "");
}

/// A title may hold the label's name too ("Outcome:,COVID"), but it fills fewer cells.
std::size_t header_cells(std::string_view text,
                         const std::function<bool(const CsvRow&)>& has_label) {
  constexpr std::size_t kTopBytes = 1 << 16;
  std::size_t most = 0;
  parse_csv(text.substr(0, kTopBytes), [&](const CsvRow& row) {
    if (has_label(row) && std::ranges::none_of(row.cells, is_number)) {
      most = std::max(most, filled_cells(row));
    }
    return false;
  });
  return most;
}

std::string advice_on(std::string_view text, char mark) {
  if (!is_number(text) && !has_grouped_thousands(text)) {
    return "a missing value is empty, NA or NaN";
  }
  return fmt::format("this file's decimal mark is \"{}\", and thousands must not be grouped", mark);
}

}  // namespace

bool is_missing_cell(std::string_view cell) {
  return cell.size() <= 3 && is_one_of(lower_case(cell), {"", "na", "nan"});
}

bool says_unknown(std::string_view cell) {
  return cell == "?" || cell == "." ||
         is_one_of(bare_name(cell), {"na", "null", "unknown", "missing"});
}

PatientSheet::PatientSheet(std::string_view text, const std::string& label) {
  const auto is_label = [&label, bare = bare_name(label)](const std::string& name) {
    if (label.empty()) return is_usual_label_name(name);
    return name == label || (!bare.empty() && bare_name(name) == bare);
  };
  const auto has_label = [&](const CsvRow& row) {
    return row.cells.size() > 1 && std::ranges::any_of(row.cells, is_label);
  };
  const std::size_t cells = header_cells(text, has_label);
  std::vector<CsvRow> rows = parse_csv(
      text, [&](const CsvRow& row) { return has_label(row) && filled_cells(row) >= cells; });
  if (rows.empty()) refuse_headerless(text, label);
  refuse_short_header(rows);
  header_ = std::move(rows.front());
  // Before the advice to name one, which is no cure for two of the same name.
  label_column_ =
      column(label.empty() ? *std::ranges::find_if(names(), is_label) : label, "data.label");
  if (label.empty() && std::ranges::count_if(names(), is_label) > 1) {
    throw InputError(fmt::format(
        "several columns might hold the diagnosis: name one with --set data.label=NAME. Line {} "
        "has: {}",
        header_.line, column_list(names())));
  }

  for (CsvRow& row : std::span(rows).subspan(1)) {
    // The last columns may have no name, so long as the header has their separators.
    if (row.cells.size() > names().size() && row.width <= header_.width) {
      header_.cells.resize(row.cells.size());
    }
    if (row.cells.size() > names().size()) {
      throw InputError(fmt::format(
          "line {} has {} cells, but the header has {}; quote any cell that holds the separator",
          row.line, row.cells.size(), names().size()));
    }
    if (is_missing_cell(cell(row, label_column_))) {
      unlabelled_.push_back(row.line);
    } else {
      patients_.push_back(std::move(row));
    }
  }
  if (patients_.empty()) throw InputError("no row below the header has a label");
  check_widths();
}

/// A file may leave out the empty cells at the ends of its rows. In one that writes them, a short
/// row has lost a cell, and those after it stand in the wrong columns.
void PatientSheet::check_widths() const {
  const auto is_short = [this](const CsvRow& row) { return row.width < names().size(); };
  const auto short_rows = std::ranges::count_if(patients_, is_short);
  const auto padded_rows = std::ranges::count_if(patients_, [&](const CsvRow& row) {
    return !is_short(row) && row.cells.size() < names().size();
  });
  if (short_rows == 0 || short_rows > padded_rows) return;
  const CsvRow& row = *std::ranges::find_if(patients_, is_short);
  throw InputError(fmt::format("line {} has {} cells, but the header has {}", row.line, row.width,
                               names().size()));
}

std::size_t PatientSheet::column(std::string_view name, std::string_view setting) const {
  const std::string bare = bare_name(name);
  for (const bool exactly : {true, false}) {
    std::vector<std::size_t> found;
    for (std::size_t index = 0; index < names().size(); ++index) {
      const std::string& own = names()[index];
      if (exactly ? own == name : !bare.empty() && bare_name(own) == bare) found.push_back(index);
    }
    if (found.size() == 1) return found.front();
    if (!found.empty()) refuse_namesakes(header_, found[0], found[1], name);
  }
  throw InputError(fmt::format("there is no column \"{}\" ({}). Line {} has: {}", name, setting,
                               header_.line, column_list(names())));
}

void PatientSheet::require_own_name(std::size_t column) const {
  for (std::size_t other = 0; other < names().size(); ++other) {
    if (other == column || names()[other] != names()[column]) continue;
    refuse_namesakes(header_, std::min(column, other), std::max(column, other), names()[column]);
  }
}

std::string_view PatientSheet::cell(const CsvRow& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column] : std::string_view();
}

void PatientSheet::refuse(const CsvRow& row, std::size_t column, std::string_view problem) const {
  throw InputError(
      fmt::format("line {}, column {} ({}): {}", row.line, column + 1, names()[column], problem));
}

bool PatientSheet::is_numeric(std::size_t column) const {
  std::size_t filled = 0;
  std::size_t numeric = 0;
  for (const CsvRow& row : patients_) {
    const std::string_view text = cell(row, column);
    if (is_missing_cell(text)) continue;
    const bool number = is_number(text) || is_bound(text) || has_grouped_thousands(text);
    if (!number && (says_unknown(text) || is_one_of(bare_name(text), {"", "none"}))) continue;
    ++filled;
    if (number) ++numeric;
  }
  return numeric > 0 && 2 * numeric >= filled;
}

/// The mark of most numbers that can be read in one way only. With none, the separator decides.
char PatientSheet::decimal_mark(std::span<const std::size_t> columns) const {
  std::int64_t lead_of_commas = 0;
  for (const CsvRow& row : patients_) {
    for (const std::size_t index : columns) {
      const std::string_view text = cell(row, index);
      const std::size_t mark = text.find_first_of(".,");
      if (mark == std::string_view::npos || may_be_thousands(text, mark)) continue;
      if (parse_number(text, text[mark])) lead_of_commas += text[mark] == ',' ? 1 : -1;
    }
  }
  return lead_of_commas > 0 || (lead_of_commas == 0 && header_.separator == ';') ? ',' : '.';
}

std::vector<double> PatientSheet::numbers(std::span<const std::size_t> columns) const {
  const char mark = decimal_mark(columns);
  std::vector<double> values;
  values.reserve(patients_.size() * columns.size());
  for (const CsvRow& row : patients_) {
    for (const std::size_t index : columns) {
      const std::string_view text = cell(row, index);
      const std::optional<double> value = parse_number(text, mark);
      if (!value && !is_missing_cell(text)) {
        refuse(row, index,
               fmt::format("\"{:.40}\" is not a number; {}", text, advice_on(text, mark)));
      }
      if (value && std::abs(*value) > kLargestCellValue) {
        refuse(row, index,
               fmt::format("{:g} is past the limit of {:g}", *value, kLargestCellValue));
      }
      values.push_back(value ? *value + 0.0 : std::numeric_limits<double>::quiet_NaN());
    }
  }
  return values;
}

}  // namespace fedbench
