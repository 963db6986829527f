// What the columns of a table of patients mean.
#include "datasets/cohort.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "datasets/readers/names.hpp"
#include "datasets/readers/patient_sheet.hpp"
#include "datasets/readers/text.hpp"
#include "kernels/error.hpp"
#include "kernels/sha256.hpp"

namespace fedbench {
namespace {

/// How often each value of a column occurs, by its canonical spelling.
using ValueCounts = std::map<std::string, int>;

std::string value_in(const CsvRow& row, std::size_t column) {
  return canonical_value(PatientSheet::cell(row, column));
}

ValueCounts count_values(const PatientSheet& sheet, std::size_t column) {
  ValueCounts counts;
  for (const CsvRow& row : sheet.patients()) ++counts[value_in(row, column)];
  return counts;
}

std::string value_list(const ValueCounts& counts) {
  constexpr std::size_t kShown = 8;
  std::vector<std::string> shown;
  for (const auto& [value, count] : counts) {
    if (shown.size() < kShown) shown.push_back(fmt::format("\"{:.40}\" ({})", value, count));
  }
  return fmt::format("{}{}", fmt::join(shown, ", "), counts.size() > kShown ? ", ..." : "");
}

/// Nothing for a word that does not say by itself which it is.
std::optional<bool> means_positive(std::string_view value) {
  if (is_one_of(value, {"1", "true", "yes", "y", "positive", "pos"})) return true;
  if (is_one_of(value, {"0", "false", "no", "n", "negative", "neg"})) return false;
  return std::nullopt;
}

void read_diagnoses(const PatientSheet& sheet, const std::string& positive, Cohort& cohort) {
  const std::size_t column = sheet.label_column();
  const std::string wanted = canonical_value(trimmed(positive));
  const ValueCounts all = count_values(sheet, column);
  std::array<ValueCounts, 2> sides;
  for (const CsvRow& row : sheet.patients()) {
    const std::string value = value_in(row, column);
    if (value != wanted && says_unknown(PatientSheet::cell(row, column))) {
      sheet.refuse(row, column,
                   fmt::format("\"{:.40}\" is no diagnosis; a missing one is empty, NA or NaN",
                               PatientSheet::cell(row, column)));
    }
    const std::optional<bool> label = wanted.empty() ? means_positive(value) : value == wanted;
    if (!label) {
      sheet.refuse(row, column,
                   fmt::format("is \"{:.40}\" positive? Mend it, or name the positive label with "
                               "--set data.positive=VALUE. The column has {}",
                               value, value_list(all)));
    }
    cohort.labels.push_back(*label ? 1 : 0);
    ++sides[cohort.labels.back()][value];
  }
  const std::string& name = sheet.names()[column];
  const auto positives = std::ranges::count(cohort.labels, 1);
  const auto negatives = cohort.patients() - positives;
  if (std::min(positives, negatives) < 2) {
    throw InputError(fmt::format(
        "{} patients are positive{} and {} negative, but it takes two of each to train and to "
        "test. The column \"{}\" has {}",
        positives, wanted.empty() ? "" : fmt::format(" (data.positive is \"{}\")", positive),
        negatives, name, value_list(all)));
  }
  cohort.notes.push_back(
      fmt::format("{} patients. In the column \"{}\", positive is {} and "
                  "negative is {}.",
                  cohort.patients(), name, value_list(sides[1]), value_list(sides[0])));
}

void read_hospitals(const PatientSheet& sheet, std::size_t column, Cohort& cohort) {
  std::vector<std::string> values;
  for (const auto& [value, count] : count_values(sheet, column)) values.push_back(value);
  cohort.sites.resize(values.size());
  for (const CsvRow& row : sheet.patients()) {
    if (is_missing_cell(PatientSheet::cell(row, column))) {
      sheet.refuse(row, column, "the site is missing");
    }
    const auto site = std::ranges::lower_bound(values, value_in(row, column)) - values.begin();
    cohort.site_of.push_back(static_cast<std::int32_t>(site));
    if (cohort.sites[site].empty()) cohort.sites[site] = PatientSheet::cell(row, column);
  }
}

/// A table that is sorted by diagnosis gives the answer away in its row numbers.
bool names_row_numbers(std::string_view name) {
  return is_one_of(bare_name(name), {"", "id", "index", "patientid", "subjectid", "unnamed0"});
}

std::vector<std::size_t> numeric_columns(const PatientSheet& sheet,
                                         const std::vector<std::size_t>& taken, Cohort& cohort) {
  std::vector<std::size_t> columns;
  std::vector<std::string> others;
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    const std::string& name = sheet.names()[column];
    if (std::ranges::count(taken, column) > 0) continue;
    if (!names_row_numbers(name) && sheet.is_numeric(column)) {
      columns.push_back(column);
    } else {
      others.push_back(name.empty() ? fmt::format("column {}", column + 1) : name);
    }
  }
  if (columns.empty()) throw InputError("no column but the label's holds numbers");
  if (!others.empty()) {
    cohort.notes.push_back(
        fmt::format("Left out, as an id, text or empty: {}.", fmt::join(others, ", ")));
  }
  return columns;
}

std::vector<std::size_t> named_columns(const PatientSheet& sheet,
                                       const std::vector<std::string>& names,
                                       const std::vector<std::size_t>& taken) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    const std::size_t column = sheet.column(name, "data.features");
    if (std::ranges::count(taken, column) > 0) {
      throw InputError(
          fmt::format("data.features has \"{}\", which is the label or the site", name));
    }
    if (std::ranges::count(columns, column) > 0) {
      throw InputError(fmt::format("data.features has the column \"{}\" twice", name));
    }
    columns.push_back(column);
  }
  return columns;
}

/// Excel's plain CSV is not UTF-8, which a record's text must be. The numbers read the same.
void mask_other_encodings(Cohort& cohort) {
  for (std::vector<std::string>* texts : {&cohort.features, &cohort.sites, &cohort.notes}) {
    for (std::string& text : *texts) {
      if (is_utf8(text)) continue;
      std::ranges::replace_if(text, [](unsigned char byte) { return byte >= 128; }, '?');
    }
  }
}

}  // namespace

std::string Cohort::checksum() const {
  return Sha256()
      .add(fmt::format("{} {} {}\n", patients(), features.size(), sites.size()))
      .add(std::as_bytes(std::span(values)))
      .add(std::as_bytes(std::span(labels)))
      .add(std::as_bytes(std::span(site_of)))
      .finish();
}

Cohort parse_cohort(std::string_view text, const CohortColumns& columns) {
  const PatientSheet sheet(text, columns.label);
  if (sheet.patients().size() > kMostPatients) {
    throw InputError(fmt::format("{} patients are past the limit of {}", sheet.patients().size(),
                                 kMostPatients));
  }
  Cohort cohort;
  read_diagnoses(sheet, columns.positive, cohort);
  if (const std::vector<std::size_t>& lines = sheet.unlabelled_lines(); !lines.empty()) {
    cohort.notes.push_back(fmt::format("Rows left out for want of a label: {}, from line {} on.",
                                       lines.size(), lines.front()));
  }
  std::vector<std::size_t> taken{sheet.label_column()};
  if (!columns.site.empty()) {
    taken.push_back(sheet.column(columns.site, "data.site"));
    if (taken[0] == taken[1]) throw InputError("data.site names the label's column");
    read_hospitals(sheet, taken[1], cohort);
  }

  const std::vector<std::size_t> features = columns.features.empty()
                                                ? numeric_columns(sheet, taken, cohort)
                                                : named_columns(sheet, columns.features, taken);
  if (features.size() > kMostFeatures) {
    throw InputError(fmt::format("{} features are past the limit of {}: choose with data.features",
                                 features.size(), kMostFeatures));
  }
  for (const std::size_t column : features) {
    cohort.features.push_back(sheet.names()[column]);
    sheet.require_own_name(column);
  }
  cohort.values = sheet.numbers(features);
  cohort.notes.push_back(
      fmt::format("Features{}: {}.",
                  columns.features.empty() ? " (the numeric columns; see data.features)" : "",
                  fmt::join(cohort.features, ", ")));
  mask_other_encodings(cohort);
  return cohort;
}

}  // namespace fedbench
