#include "datasets/text/symptom_lists.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/tables/sheet.hpp"
#include "datasets/text/word_vectors.hpp"

namespace fedbench {
namespace {

constexpr std::size_t kMaxPrevalences = 1000;
constexpr std::size_t kMaxPhrases = 100'000;
constexpr std::size_t kLongestPhrase = 300;
constexpr std::size_t kMaxTitleLines = 3;

bool heads_symptoms(std::string_view cell) {
  return is_one_of(bare_name(cell), {"symptom", "symptoms", "phrase", "phrases", "name"});
}

bool heads_probabilities(std::string_view cell) {
  return is_one_of(bare_name(cell), {"probability", "prevalence"});
}

[[noreturn]] void refuse_symptom_line(std::size_t line, std::string_view problem) {
  throw InputError("line {}: {}", line, problem);
}

void check_phrase(std::string_view phrase, std::size_t line) {
  if (phrase.size() > kLongestPhrase) {
    refuse_symptom_line(line, fmt::format("a phrase has at most {} bytes; put each on its own line",
                                          kLongestPhrase));
  }
}

std::size_t only_column(const CsvRow& header, bool (*heads)(std::string_view)) {
  const auto first = std::ranges::find_if(header.cells, heads);
  const auto second = std::find_if(first + 1, header.cells.end(), heads);
  if (second != header.cells.end()) {
    refuse_symptom_line(header.line, fmt::format("the columns \"{}\" and \"{}\" mean the same; "
                                                 "remove one",
                                                 *first, *second));
  }
  return first - header.cells.begin();
}

/// No probability has thousands, so a comma can only be the decimal mark.
std::optional<double> probability_in(std::string_view cell, bool column_is_percent) {
  const bool percent = column_is_percent || cell.ends_with('%');
  std::string digits(trimmed(cell.substr(0, cell.size() - (cell.ends_with('%') ? 1 : 0))));
  std::ranges::replace(digits, ',', '.');
  // Shifting the exponent, not dividing, gives 37.4% exactly the same double as 0.374.
  std::optional<double> number = parse_number(percent ? digits + "e-2" : digits);
  if (percent && !number) number = parse_number(digits).value_or(-1) / 100;  // As in 3.7e-1%.
  return number >= 0 && number <= 1 ? number : std::nullopt;
}

std::vector<Prevalence> read_prevalence(const Sheet& sheet) {
  if (!is_prevalence_header(sheet.names())) {
    throw InputError("no row names the columns symptom and probability");
  }
  if (sheet.rows().size() > kMaxPrevalences) {
    throw InputError("the limit is {} symptoms", kMaxPrevalences);
  }
  const std::size_t symptom = only_column(sheet.header(), heads_symptoms);
  const std::size_t probability = only_column(sheet.header(), heads_probabilities);
  const bool in_percent = sheet.names()[probability].find('%') != std::string::npos;

  std::vector<Prevalence> table;
  std::map<std::vector<std::string>, std::size_t> line_of_words;
  BadCells bad(sheet);
  for (const CsvRow& row : sheet.rows()) {
    const std::string_view name = Sheet::cell(row, symptom);
    const std::string_view chance = Sheet::cell(row, probability);
    check_phrase(name, row.line);
    if (is_one_of(bare_name(name), {"total", "sum"}) ||
        (is_missing_cell(name) && is_missing_cell(chance))) {
      continue;
    }
    const auto [earlier, is_new] = line_of_words.emplace(words_of(name), row.line);
    if (earlier->first.empty() || is_missing_cell(name)) {
      bad.add(row, symptom, "the symptom has no name");
    } else if (!is_new) {
      bad.add(row, symptom, fmt::format("{} is also on line {}", excerpt(name), earlier->second));
    }
    const std::optional<double> number = probability_in(chance, in_percent);
    if (!number) bad.add(row, probability, excerpt(chance) + " is not a probability");
    table.push_back({std::string(name), number.value_or(0)});
  }
  bad.refuse(
      "Each symptom needs a name of its own, and a number from 0 to 1, such as 0.374, or a "
      "percentage, such as 37.4%.");
  if (table.empty()) throw InputError("there is no symptom under the header");
  return table;
}

/// Strips a line's bullet, and the quotes and separators that a spreadsheet adds to one column.
std::string_view bare_phrase(std::string_view line) {
  line = trimmed(line);
  for (const std::string_view bullet : {"- ", "* ", "\u2022"}) {
    if (line.starts_with(bullet)) line.remove_prefix(bullet.size());
  }
  line = trimmed(line.substr(0, line.find_last_not_of(",; \t") + 1));
  const bool quoted = line.size() > 1 && line.front() == '"' && line.back() == '"';
  return quoted ? trimmed(line.substr(1, line.size() - 2)) : line;
}

/// The phrases by line number: a table's column of symptoms, or else every line.
std::map<std::size_t, std::string> listed_phrases(std::string_view text) {
  // Further down, "symptoms, withdrawal" is a phrase and no header.
  const std::vector<CsvRow> rows = parse_csv(text, [](const CsvRow& row) {
    return row.line <= kMaxTitleLines + 1 && row.cells.size() > 1 &&
           std::ranges::any_of(row.cells, heads_symptoms);
  });
  // Over a plain list, "Symptoms, spring survey" is a title, and the phrases keep their commas.
  const auto split = std::ranges::count_if(rows, [](const CsvRow& row) { return row.width > 1; });
  std::map<std::size_t, std::string> listed;
  if (2 * split > std::ssize(rows)) {
    // Other cells past the header do no harm here, but row numbers shift the column.
    if (parse_number(rows.back().cells.front())) refuse_short_header(rows);
    const std::size_t column = only_column(rows.front(), heads_symptoms);
    for (const CsvRow& row : rows) {
      if (column < row.cells.size()) listed[row.line] = row.cells[column];
    }
    return listed;
  }
  for (std::size_t line = 1; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (end > 0) listed[line] = bare_phrase(text.substr(0, end));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  }
  return listed;
}

}  // namespace

bool is_prevalence_header(const std::vector<std::string>& cells) {
  return std::ranges::any_of(cells, heads_symptoms) &&
         std::ranges::any_of(cells, heads_probabilities);
}

std::vector<Prevalence> parse_prevalence(std::string_view text) {
  const Sheet sheet(text, heads_probabilities);
  return sheet.with_header([&] { return read_prevalence(sheet); });
}

std::vector<std::string> parse_phrases(std::string_view text) {
  std::vector<std::string> phrases;
  bool has_header = false;
  for (const auto& [line, phrase] : listed_phrases(text)) {
    if (phrase.starts_with('#') || is_missing_cell(phrase) ||
        words_of(phrase.substr(0, kLongestPhrase)).empty())
      continue;
    if (heads_symptoms(phrase)) {
      // What stands just above the first header is a title. A later header is from a second file.
      if (!std::exchange(has_header, true) && phrases.size() <= kMaxTitleLines) phrases.clear();
      continue;
    }
    check_phrase(phrase, line);
    if (phrases.size() == kMaxPhrases) {
      throw InputError("the limit is {} phrases", kMaxPhrases);
    }
    phrases.emplace_back(phrase);
  }
  if (phrases.empty()) throw InputError("the file has no phrase");
  if (phrases.size() == 1 && phrases[0].find_first_of(",;\t") != std::string::npos) {
    throw InputError("the file has a single line with separators; put each phrase on its own line");
  }
  return phrases;
}

}  // namespace fedbench
