#include "datasets/tables/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/names.hpp"

namespace fedbench {
namespace {

using UsualNames = std::initializer_list<std::string_view>;

// In each list, an earlier name takes priority over a later one.
const UsualNames kLabelNames{"label", "class", "target", "diagnosis", "outcome", "dx"};
const UsualNames kPatientNames{
    "patient",     "patientid",  "subject",        "subjectid",  "patientno",
    "patientnr",   "patientnbr", "patientnumber",  "patientnum", "patientennummer",
    "patid",       "patno",      "patnr",          "ptid",       "participantid",
    "participant", "personid",   "subjectno",      "usubjid",    "subjid",
    "mrn",         "nhsnumber",  "hospitalnumber", "pid",        "patientname",
    "lesionid"};
const UsualNames kSiteNames{"source",   "site",     "hospital",    "center",
                            "centre",   "clinic",   "siteid",      "hospitalid",
                            "centerid", "centreid", "institution", "client"};
const UsualNames kSplitNames{"split", "subset"};
/// Columns with these names often number cross-validation folds, so their values must name splits.
const UsualNames kDoubtfulSplitNames{"fold", "set", "partition", "usage", "phase", "dataset"};

Column named_or_usual(const Sheet& sheet, const std::string& name, std::string_view setting,
                      UsualNames usual) {
  if (name == kNoColumn) return std::nullopt;
  if (!name.empty()) return sheet.column(name, setting);
  const std::vector<std::size_t> found = sheet.find_all(usual);
  return found.empty() ? Column() : found.front();
}

/// All the columns of zeros and ones, if each row has exactly one 1 among them.
std::vector<std::size_t> one_hot_columns(const Sheet& sheet, std::span<const std::size_t> taken) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    const auto is_flag = [&](const CsvRow& row) { return truth_of(value_in(row, column)); };
    if (std::ranges::count(taken, column) == 0 &&
        std::ranges::all_of(sheet.rows(), [&](auto& row) { return is_flag(row).has_value(); })) {
      columns.push_back(column);
    }
  }
  const auto has_one = [&](const CsvRow& row) {
    return std::ranges::count(columns, true,
                              [&](std::size_t at) { return truth_of(value_in(row, at)); }) == 1;
  };
  if (columns.size() < 2 || !std::ranges::all_of(sheet.rows(), has_one)) columns.clear();
  return columns;
}

/// The columns in a list such as "MEL,NV,BCC", unless one column has that whole name.
std::vector<std::size_t> named_label_columns(const Sheet& sheet, std::string_view names) {
  if (const Column whole = sheet.find(names)) return {*whole};
  std::vector<std::size_t> columns;
  for (const std::string& name : split_at(names, ',')) {
    columns.push_back(sheet.column(name, "data.label"));
  }
  return columns;
}

/// The last column with the fewest distinct values, among those named like a label or else all.
std::size_t likeliest_label(const Sheet& sheet, std::span<const std::size_t> taken) {
  constexpr std::size_t kRows = 1000;
  const auto is_label_word = [](const std::string& word) {
    return is_one_of(word, kLabelNames) || word.find("sult") != std::string::npos ||
           is_one_of(word, {"labels", "findings", "level", "grade", "ergebnis", "diagnose"});
  };
  std::pair<bool, std::size_t> best_rank{true, SIZE_MAX};
  std::size_t best = sheet.names().size() - 1;
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    std::set<std::string_view> values;
    for (const CsvRow& row : std::span(sheet.rows()).first(std::min(sheet.rows().size(), kRows))) {
      values.insert(Sheet::cell(row, column));
    }
    const std::string& name = sheet.names()[column];
    const std::pair rank(std::ranges::none_of(name_words(name), is_label_word), values.size());
    if (values.size() > 1 && rank <= best_rank && std::ranges::count(taken, column) == 0 &&
        !names_an_id(name) && !names_a_site_or_split(name)) {
      best_rank = rank;
      best = column;
    }
  }
  return best;
}

/// The rows of a column that repeat an earlier row's value.
struct Repeats {
  std::map<std::string, std::size_t> first_row;  ///< The first row with each value.
  double count = 0;
  double agreeing = 0;  ///< Repeats with the same label as that first row.
  double adjacent = 0;  ///< Repeats that directly follow a row with their value.
};

/// A row that equals the earlier one in all of `features` is not counted: copies stay together.
Repeats repeats_in(const Sheet& sheet, std::size_t column, std::span<const std::int32_t> labels,
                   std::span<const std::size_t> features) {
  Repeats repeats;
  std::string last;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const std::string value = value_in(sheet.rows()[row], column);
    const bool is_adjacent = value == std::exchange(last, value);
    if (value.empty()) continue;
    const std::size_t first = repeats.first_row.try_emplace(value, row).first->second;
    const auto is_copied = [&](std::size_t other) {
      return Sheet::cell(sheet.rows()[row], other) == Sheet::cell(sheet.rows()[first], other);
    };
    if (first == row || (!features.empty() && std::ranges::all_of(features, is_copied))) continue;
    repeats.count += 1;
    repeats.agreeing += labels[first] == labels[row] ? 1 : 0;
    repeats.adjacent += is_adjacent ? 1 : 0;
  }
  return repeats;
}

/// Whether the label changes too often along the sorted values for them to predict it.
bool labels_alternate(const Repeats& repeats, std::span<const std::int32_t> labels) {
  std::map<double, std::int32_t> in_order;
  for (const auto& [value, row] : repeats.first_row)
    in_order[parse_number(value).value_or(0)] = labels[row];
  std::size_t changes = 0;
  for (std::int32_t last = in_order.begin()->second; const auto& [number, label] : in_order) {
    changes += label != std::exchange(last, label) ? 1 : 0;
  }
  return 5 * changes >= in_order.size();
}

/// Whether a column looks like patient ids: few rows to a value, adjacent or mostly of one label.
bool repeats_patients(const Sheet& sheet, std::size_t column, std::span<const std::int32_t> labels,
                      std::span<const std::size_t> features) {
  constexpr std::size_t kMaxRowsEach = 50;
  constexpr double kFewestRepeats = 20;
  const bool is_feature = std::ranges::count(features, column) > 0;
  const auto is_whole = [column](const CsvRow& row) {
    return Sheet::cell(row, column).find_first_not_of("0123456789") == std::string_view::npos;
  };
  const std::string& name = sheet.names()[column];
  if (is_feature && (!std::ranges::all_of(sheet.rows(), is_whole) ||
                     std::ranges::count(name_words(name), "age") > 0))
    return false;
  const Repeats repeats =
      repeats_in(sheet, column, labels, is_feature ? features : features.first(0));
  const std::size_t patients = repeats.first_row.size();
  if (repeats.count == 0 || patients < (is_feature ? 20U : 8U) ||
      patients * kMaxRowsEach < labels.size()) {
    return false;
  }
  if (names_an_id(name)) return true;
  if (repeats.count < kFewestRepeats) return false;
  std::map<std::int32_t, double> shares;
  for (const std::int32_t label : labels) shares[label] += 1 / static_cast<double>(labels.size());
  double by_chance = 0;
  for (const auto& [label, share] : shares) by_chance += share * share;
  const bool agree = repeats.agreeing >= 0.98 * repeats.count && by_chance < 0.9;
  if (!is_feature) return agree;
  return repeats.adjacent >= 0.95 * repeats.count || (agree && labels_alternate(repeats, labels));
}

}  // namespace

bool heads_labels(std::string_view name, const ReadingOptions& options) {
  if (options.label.empty()) return is_one_of(bare_name(name), kLabelNames);
  return is_same_name(name, options.label);
}

std::vector<std::size_t> label_columns(const Sheet& sheet, const ReadingOptions& options,
                                       std::span<const std::size_t> taken, bool of_patients) {
  if (!options.label.empty()) return named_label_columns(sheet, options.label);
  std::vector<std::size_t> found = sheet.find_all(kLabelNames);
  if (found.size() == 1) return found;
  if (found.empty() && !of_patients) found = one_hot_columns(sheet, taken);
  if (found.empty()) {
    throw InputError("no column is named {}: name the label's, for instance with {}",
                     fmt::join(std::span(kLabelNames), ", "),
                     set_option("data.label", sheet.names()[likeliest_label(sheet, taken)]));
  }
  const std::string& first = sheet.names()[found.front()];
  if (!heads_labels(first, options)) return found;
  // In a table of patients, the other candidates would become features that leak the label.
  if (!of_patients && bare_name(first) == "label") return {found.front()};
  throw InputError("several columns might hold the label: name one, for instance with " +
                   set_option("data.label", first));
}

SpeltLabels spelt_labels(const Sheet& sheet, std::span<const std::size_t> columns) {
  SpeltLabels spelt{.place = [&sheet](std::size_t row) {
    return fmt::format("line {}", sheet.rows()[row].line);
  }};
  if (columns.size() == 1) {
    spelt.values = sheet.cells(columns.front());
    const bool has_signs = std::ranges::count(spelt.values, "+") > 0;
    for (std::string& value : spelt.values) {
      if (is_missing_cell(value) && !(has_signs && value == "-")) value.clear();
    }
    return spelt;
  }
  BadCells bad(sheet);
  for (const CsvRow& row : sheet.rows()) {
    std::vector<std::string_view> findings;
    for (const std::size_t column : columns) {
      const std::optional<bool> present = truth_of(Sheet::cell(row, column));
      if (!present) bad.add(row, column, excerpt(Sheet::cell(row, column)) + " is not 0 or 1");
      if (present == true) findings.emplace_back(sheet.names()[column]);
    }
    spelt.values.push_back(fmt::to_string(fmt::join(findings, {&kFindingSeparator, 1})));
  }
  bad.refuse("One-hot labels are 0 or 1. To read one column alone: " +
             set_option("data.label", sheet.names()[columns.front()]));
  return spelt;
}

Column patient_column(const Sheet& sheet, const ReadingOptions& options) {
  if (!options.patient.empty()) return named_or_usual(sheet, options.patient, "data.patient", {});
  // "PID" is also a disease, so a column of that name with only yes and no holds no ids.
  for (const std::size_t column : sheet.find_all(kPatientNames)) {
    const auto is_answer = [column](const CsvRow& row) {
      return truth_of(Sheet::cell(row, column)).has_value();
    };
    if (bare_name(sheet.names()[column]) != "pid" ||
        !std::ranges::all_of(sheet.rows(), is_answer)) {
      return column;
    }
  }
  return std::nullopt;
}

Column site_column(const Sheet& sheet, const ReadingOptions& options) {
  return named_or_usual(sheet, options.site, "data.site", kSiteNames);
}

Column split_column(const Sheet& sheet, const ReadingOptions& options) {
  const Column usual = named_or_usual(sheet, options.split, "data.split", kSplitNames);
  if (usual || !options.split.empty()) return usual;
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    const auto is_split = [column](const CsvRow& row) {
      return split_within(Sheet::cell(row, column)).has_value();
    };
    const bool doubtful = is_one_of(bare_name(sheet.names()[column]), kDoubtfulSplitNames);
    if (doubtful ? std::ranges::any_of(sheet.rows(), is_split)
                 : std::ranges::all_of(sheet.rows(), [column](const CsvRow& row) {
                     return split_named(Sheet::cell(row, column)).has_value();
                   })) {
      return column;
    }
  }
  return std::nullopt;
}

std::string value_in(const CsvRow& row, Column column) {
  if (!column || is_missing_cell(Sheet::cell(row, *column))) return "";
  return canonical_value(Sheet::cell(row, *column));
}

std::vector<Split> read_splits(const Sheet& sheet, Column column) {
  std::vector<Split> splits;
  BadCells bad(sheet);
  for (const CsvRow& row : sheet.rows()) {
    const std::string name = value_in(row, column);
    const std::optional<Split> split = split_within(name);
    splits.push_back(split.value_or(Split::unspecified));
    if (column && !split && !name.empty()) {
      bad.add(row, *column, fmt::format("the split is {}, not train, val or test", excerpt(name)));
    }
  }
  bad.refuse("To have a test set held out instead: " + set_option("data.split", kNoColumn));
  return splits;
}

bool names_an_id(std::string_view name) {
  const std::vector<std::string> words = name_words(name);
  const auto is_id_word = [](const std::string& word) {
    return is_one_of(word, {"id", "ids", "uid", "uuid", "identifier", "mrn", "accession"});
  };
  if (words.empty() || std::ranges::any_of(words, is_id_word)) return true;
  std::string bare = bare_name(name);
  if (is_one_of(bare, kPatientNames) || words.front() == "unnamed" ||
      is_one_of(bare, {"index", "idx", "sno", "slno", "nr", "key", "name"})) {
    return true;
  }
  for (const std::string_view ending : {"id", "no", "nr", "num", "number", "code", "key", "name"}) {
    if (!bare.ends_with(ending)) continue;
    bare.resize(bare.size() - ending.size());
    break;
  }
  return is_one_of(
      bare, {"patient", "subject",  "participant", "person",    "case",      "record", "row",
             "sample",  "specimen", "visit",       "encounter", "admission", "study",  "series",
             "exam",    "serial",   "order",       "hadm",      "stay",      "icustay"});
}

bool names_a_site_or_split(std::string_view name) {
  const std::string bare = bare_name(name);
  const std::vector<std::string> words = name_words(name);
  const bool qualified = words.size() == 2 && is_one_of(words[0], kSiteNames) &&
                         is_one_of(words[1], {"name", "code", "no", "number"});
  return qualified || is_one_of(bare, kSiteNames) || is_one_of(bare, kSplitNames) ||
         is_one_of(bare,
                   {"fold", "kfold", "istest", "istrain", "ward", "facility", "klinik", "zentrum"});
}

void ask_about_patients(const Sheet& sheet, std::span<const std::int32_t> labels,
                        std::span<const std::size_t> used, std::span<const std::size_t> features) {
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    const std::string& name = sheet.names()[column];
    if (name.empty() || std::ranges::count(used, column) > 0 || names_a_site_or_split(name) ||
        !repeats_patients(sheet, column, labels, features)) {
      continue;
    }
    throw InputError(
        "the column {} repeats its values as a patient's id does, and a patient must not be in "
        "both training and test. If it is one: {}\nIf not: {}",
        excerpt(name), set_option("data.patient", name), set_option("data.patient", kNoColumn));
  }
}

}  // namespace fedbench
