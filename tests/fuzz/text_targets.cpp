// The parsers that take text.
#include <algorithm>
#include <cmath>
#include <sstream>
#include <string>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/tables/cohort.hpp"
#include "datasets/tables/csv.hpp"
#include "datasets/text/symptom_lists.hpp"
#include "datasets/text/word_vectors.hpp"
#include "tests/fuzz/targets.hpp"

namespace fedbench::fuzz {
namespace {

/// Removes the text up to `end`, and that too.
std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string with_every_cell_quoted(const std::vector<CsvRow>& rows) {
  std::string text;
  for (const CsvRow& row : rows) {
    for (const std::string& cell : row.cells) {
      text += '"';
      for (const char letter : cell) text.append(letter == '"' ? 2 : 1, letter);
      text += {'"', row.separator};
    }
    text.back() = '\n';
  }
  return text;
}

void check_words(const std::string& phrase) {
  require(!words_of(phrase).empty(), "a phrase has a word");
}

}  // namespace

void csv(std::string_view input) {
  const std::vector<CsvRow> rows = parse_csv(
      to_utf8(std::string(input), "utf-8"), [](const CsvRow& row) { return row.cells.size() > 1; });
  if (rows.empty()) throw InputError("no header");
  std::size_t line = 0;
  for (const CsvRow& row : rows) {
    require(row.line > line, "lines ascend");
    require(!row.cells.back().empty() && row.cells.size() <= row.width, "a row ends in a value");
    line = row.line;
  }
  try {
    const std::vector<CsvRow> again =
        parse_csv(with_every_cell_quoted(rows),
                  [&rows](const CsvRow& row) { return row.separator == rows[0].separator; });
    require(std::ranges::equal(rows, again, {}, &CsvRow::cells, &CsvRow::cells),
            "rows that are written out read the same");
  } catch (const InputError& error) {
    require(false, error.what());
  }
}

void cohort(std::string_view input) {
  const std::string text = to_utf8(std::string(input), "utf-8");
  input = text;
  std::string_view settings = take_until(input, '\n');
  ReadingOptions options;
  options.label = take_until(settings, ',');
  options.positive = {std::string(take_until(settings, ','))};
  options.site = take_until(settings, ',');
  if (!settings.empty()) options.negative = {std::string(take_until(settings, ','))};
  while (!settings.empty()) options.features.emplace_back(take_until(settings, ','));

  const Cohort read = parse_cohort(input, options);
  require(read.patients() >= 4 && !read.features.empty(), "there is something to learn");
  require(read.values.size() == read.labels.size() * read.features.size(), "the table is full");
  for (const double value : read.values) {
    require(!std::isinf(static_cast<float>(value)), "a value fits a float");
  }
  require(read.site_of.size() == (read.sites.empty() ? 0 : read.labels.size()), "all have sites");
  for (int row = 0; row < read.patients(); ++row) {
    require(read.labels[row] == 0 || read.labels[row] == 1, "a label is 0 or 1");
    require(read.groups.at(read.groups.at(row)) == read.groups[row], "a group is its first row");
  }
  for (const std::int32_t site : read.site_of) {
    require(site >= 0 && site < std::ssize(read.sites), "a site has a name");
  }
  for (const auto* texts : {&read.features, &read.sites, &read.notes.sentences}) {
    try {
      for (const std::string& each : *texts) to_utf8(each, "utf-8");
    } catch (const InputError&) {
      require(false, "a record's text is UTF-8");
    }
  }
}

void symptoms(std::string_view input) {
  const std::string text = to_utf8(std::string(input.substr(input.empty() ? 0 : 1)), "utf-8");
  if (!input.starts_with('P')) {
    std::ranges::for_each(parse_phrases(text), check_words);
    return;
  }
  for (const Prevalence& line : parse_prevalence(text)) {
    check_words(line.symptom);
    require(line.probability >= 0 && line.probability <= 1, "a probability is from 0 to 1");
  }
}

void vectors(std::string_view input) {
  const Vocabulary needed{"a", "fever", "1"};
  std::istringstream stream{std::string(input)};
  const WordVectors read = read_word_vectors(stream, needed);
  // As its callers do, which makes an absurd dimension a finding.
  std::vector<double> sum(read.dimension);
  require(!sum.empty(), "there is a dimension");
  for (const auto& [word, values] : read.words) {
    require(needed.contains(word) && values.size() == sum.size(), "a vector is needed, and whole");
    std::ranges::transform(sum, values, sum.begin(), std::plus());
  }
  require(std::ranges::all_of(sum, [](double value) { return std::isfinite(value); }),
          "the values are finite");
}

}  // namespace fedbench::fuzz
