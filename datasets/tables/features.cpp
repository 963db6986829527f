#include "datasets/tables/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/names.hpp"
#include "datasets/tables/cohort.hpp"
#include "datasets/tables/columns.hpp"
#include "datasets/tables/numbers.hpp"

namespace fedbench {
namespace {

constexpr std::size_t kFewCategories = 20;
/// With fewer rows, a pattern in a column's values may be chance.
constexpr std::size_t kRowsForAPattern = 30;
constexpr std::size_t kMaxNamesShown = 200;

/// Maps a column's canonical values to their first spellings. It stops after most + 1 values.
std::map<std::string, std::string> categories_of(const Sheet& sheet, std::size_t column,
                                                 const ReadingOptions& options, std::size_t most) {
  std::map<std::string, std::string> categories;
  for (const CsvRow& row : sheet.rows()) {
    const std::string_view text = Sheet::cell(row, column);
    if (!is_gap(text, options)) categories.try_emplace(canonical_value(text), text);
    if (categories.size() > most) break;
  }
  return categories;
}

/// A column's values without its gaps, or nothing unless they are all whole numbers.
std::vector<double> whole_numbers(const Sheet& sheet, std::size_t column) {
  std::vector<double> numbers;
  for (const CsvRow& row : sheet.rows()) {
    const std::string value = value_in(row, column);
    if (value.empty()) continue;
    const std::optional<double> number = parse_number(value);
    if (!number || *number != std::trunc(*number)) return {};
    numbers.push_back(*number);
  }
  return numbers.size() < kRowsForAPattern ? std::vector<double>() : numbers;
}

/// Whether numbers look like row ids: strictly monotonic, counting with repeats, or a shuffled run.
bool is_serial(std::vector<double> numbers) {
  if (numbers.empty()) return false;
  const auto every_step = [&numbers](const auto& holds) {
    return std::ranges::adjacent_find(numbers, [&](double a, double b) { return !holds(b - a); }) ==
           numbers.end();
  };
  const auto rises = [](double step) { return step > 0; };
  if (every_step(rises) || every_step([](double step) { return step < 0; })) return true;
  if (every_step([](double step) { return step == 0 || step == 1; })) {
    return numbers.back() - numbers.front() >= kRowsForAPattern;
  }
  std::ranges::sort(numbers);
  return every_step(rises) &&
         numbers.back() - numbers.front() < 1.5 * static_cast<double>(numbers.size());
}

/// Whether numbers look like ids: no measurement is always 10^6 or more and so rarely round.
bool are_long_numbers(const std::vector<double>& numbers) {
  const auto round = std::ranges::count_if(numbers, [](double x) { return std::fmod(x, 10) == 0; });
  return 2 * round < std::ssize(numbers) && std::ranges::min(numbers) >= 1e6;
}

/// Whether all are dates in 2000 to 2040: as a spreadsheet's days, as 20200301, or as Unix time.
bool are_date_numbers(const std::vector<double>& numbers) {
  if (numbers.empty()) return false;
  const auto [low, high] = std::ranges::minmax(numbers);
  return (low >= 36'526 && high <= 51'136) || (low >= 20'000'101 && high <= 20'400'101) ||
         (low >= 946'684'800 && high <= 2'208'988'800);
}

/// Whether text is a date such as "2020-03", "01/03/2020" or "1 Mar 20".
bool is_date_text(std::string_view text) {
  const std::vector<std::string> words = name_words(text);
  const auto numbers = std::ranges::count_if(words, is_number);
  const auto is_month = [](std::string_view word) {
    return is_one_of(word.substr(0, 3), {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug",
                                         "sep", "oct", "nov", "dec"});
  };
  const auto is_year = [](const std::string& word) {
    return word.size() == 4 && (word.starts_with("19") || word.starts_with("20"));
  };
  return numbers >= 3 || (numbers == 2 && std::ranges::any_of(words, is_year)) ||
         (numbers >= 1 && std::ranges::any_of(words, is_month));
}

bool names_a_date(std::string_view name) {
  return std::ranges::any_of(name_words(name), [](const std::string& word) {
    return (word.ends_with("date") && !is_one_of(word, {"candidate", "exudate", "sedate"})) ||
           word.ends_with("datum") || is_one_of(word, {"dates", "datetime", "timestamp", "dob"});
  });
}

/// Whether a column is named like an outcome, and each of its values goes with a single label.
bool restates_label(const Sheet& sheet, std::size_t column, std::span<const std::int32_t> labels) {
  if (std::ranges::none_of(name_words(sheet.names()[column]), [](const std::string& word) {
        return heads_labels(word, {}) || word.starts_with("result") ||
               is_one_of(word, {"status", "finding", "icd", "y", "ergebnis", "diagnose"});
      })) {
    return false;
  }
  std::map<std::string, std::int32_t> label_of;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const std::string value = value_in(sheet.rows()[row], column);
    if (label_of.try_emplace(value, labels[row]).first->second != labels[row]) return false;
  }
  return labels.size() >= kRowsForAPattern;
}

constexpr std::string_view kAsDates = "dates";
constexpr std::string_view kAsTheLabel = "the label in other words";

/// Why a column is left out, such as "ids", or empty if it is a feature.
std::string_view reason_to_leave_out(const Sheet& sheet, std::size_t column,
                                     std::span<const std::int32_t> labels,
                                     const ReadingOptions& options) {
  const std::string& name = sheet.names()[column];
  if (names_an_id(name)) return "ids";
  if (names_a_date(name)) return kAsDates;
  if (names_a_site_or_split(name)) return "sites or splits";
  if (is_numeric(sheet, column, options)) {
    const std::vector<double> numbers = whole_numbers(sheet, column);
    if (are_date_numbers(numbers)) return kAsDates;
    if (are_long_numbers(numbers)) return "ids";
    if (std::set(numbers.begin(), numbers.end()).size() <= kFewCategories && !numbers.empty() &&
        restates_label(sheet, column, labels)) {
      return kAsTheLabel;
    }
    // A table that is sorted by diagnosis gives the answer away in its row numbers.
    return is_serial(numbers) && std::ranges::count(name_words(name), "age") == 0 ? "ids" : "";
  }
  const auto categories = categories_of(sheet, column, options, kFewCategories);
  if (categories.empty()) return "empty";
  if (std::ranges::all_of(categories, [](auto& one) { return is_date_text(one.second); })) {
    return kAsDates;
  }
  const bool constant =
      categories.size() == 1 && std::ranges::none_of(sheet.rows(), [&](const CsvRow& row) {
        return is_gap(Sheet::cell(row, column), options);
      });
  const bool of_truths =
      std::ranges::all_of(categories, [](auto& one) { return truth_of(one.first).has_value(); });
  if (constant || (!of_truths && categories.size() > std::min(kFewCategories, labels.size() / 2)) ||
      std::ranges::count(options.categorical, kNoColumn) > 0) {
    return "text";
  }
  return restates_label(sheet, column, labels) ? kAsTheLabel : "";
}

std::vector<std::size_t> named_columns(const Sheet& sheet, std::span<const std::string> names,
                                       std::string_view setting, std::size_t label) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    const std::size_t column = sheet.column(name, setting);
    if (column == label || std::ranges::count(columns, column) > 0) {
      throw InputError("{} has {}{}", setting, excerpt(name),
                       column == label ? ", which is the label" : " twice");
    }
    columns.push_back(column);
  }
  return columns;
}

/// Adds a text column. Yes and no make one feature, as do two values with none missing. Other text
/// is one-hot.
void add_categories(Features& features, const Sheet& sheet, std::size_t column,
                    const ReadingOptions& options) {
  const std::string& name = sheet.names()[column];
  const auto found = categories_of(sheet, column, options, kMaxFeatures + 1);
  std::vector<std::pair<std::string, std::string>> categories(found.begin(), found.end());
  const auto is_truth = [](const auto& one) { return truth_of(one.first).has_value(); };
  const auto is_false = [](const auto& one) { return truth_of(one.first) == false; };
  const auto is_empty = [&](const CsvRow& row) {
    return is_gap(Sheet::cell(row, column), options);
  };
  // Where only "yes" or "+" is ever written, an empty cell means no.
  if (std::ranges::all_of(categories, is_truth) && std::ranges::any_of(categories, is_false)) {
    features.names.push_back(name);
    features.encoding.push_back({name, "truth"});
    return;
  }
  if (options.drop_first_level) {
    std::ranges::stable_sort(
        categories, {}, [](const auto& one) { return parse_number(one.first).value_or(HUGE_VAL); });
  }
  std::string dropped;
  if ((options.drop_first_level && categories.size() > 1) ||
      (categories.size() == 2 && std::ranges::none_of(sheet.rows(), is_empty))) {
    dropped = categories.front().first;
    categories.erase(categories.begin());
  }
  if (features.names.size() + categories.size() > kMaxFeatures) {
    throw InputError("the values of {} make more than the limit of {} features",
                     excerpt(sheet.title(column)), kMaxFeatures);
  }
  for (const auto& [value, spelling] : categories) {
    features.names.push_back(fmt::format("{}={}", name, spelling));
    features.encoding.push_back({name, "level", value, dropped});
  }
}

/// Sets the names and the encoding of the features that `features.columns` give.
void choose_encoding(Features& features, const Sheet& sheet,
                     std::span<const std::size_t> categorical, const ReadingOptions& options) {
  for (const std::size_t column : features.columns) {
    (void)sheet.find(sheet.names()[column]);  // Throws if two columns share the name.
    // Text with many values, which data.features named, is refused cell by cell.
    const auto categories = categories_of(sheet, column, options, kFewCategories);
    const std::size_t values = categories.size();
    const bool of_ticks = values == 1 && categories.contains("1") &&
                          std::ranges::count(options.categorical, kNoColumn) == 0 &&
                          std::ranges::any_of(sheet.rows(), [column](const CsvRow& row) {
                            return Sheet::cell(row, column).empty();
                          });
    if (std::ranges::count(categorical, column) == 0 && !of_ticks &&
        (values == 0 || values > kFewCategories || is_numeric(sheet, column, options))) {
      features.names.push_back(sheet.names()[column]);
      features.encoding.push_back({sheet.names()[column], "number"});
    } else {
      add_categories(features, sheet, column, options);
    }
  }
}

/// Refuses a value such as -999 that recurs far from all the others: it likely means "missing".
void ask_about_codes(const Features& features, const ReadingOptions& options) {
  for (std::size_t feature = 0; feature < features.names.size(); ++feature) {
    const std::string& name = features.names[feature];
    std::vector<double> values;
    for (std::size_t at = feature; at < features.values.size(); at += features.names.size()) {
      values.push_back(features.values[at]);
    }
    for (const double code : {-9999, -999, -99, 999, 9999, 99'999}) {
      const auto is_near = [code](double x) { return x != code && x / code > 0.4; };
      const auto times = std::ranges::count(values, code);
      if (times < 2 || times == std::ssize(values) || std::ranges::any_of(values, is_near))
        continue;
      std::vector<std::string> missing = options.missing;
      missing.push_back(fmt::to_string(code));
      throw InputError(
          "{} has {} in {} rows, far from its other values. If that marks a gap: {}\nIf it is a "
          "measurement, list the features in data.features",
          excerpt(name), code, times, set_list_option("data.missing", missing));
    }
  }
}

void require_few_features(std::size_t count) {
  if (count == 0) throw InputError("no column is a feature: name some with data.features");
  if (count <= kMaxFeatures) return;
  throw InputError("{} features are past the limit of {}: choose with data.features", count,
                   kMaxFeatures);
}

}  // namespace

Features read_features(const Sheet& sheet, std::span<const std::int32_t> labels,
                       std::span<const std::size_t> taken, const ReadingOptions& options,
                       ReadingNotes& notes) {
  std::vector<std::string> category_names = options.categorical;
  std::erase(category_names, kNoColumn);
  const auto categorical = named_columns(sheet, category_names, "data.categorical", taken.front());
  std::vector<std::size_t> chosen =
      named_columns(sheet, options.features, "data.features", taken.front());
  Features features;
  std::map<std::string_view, std::vector<std::string>> left_out;
  std::set<std::string_view> of_numbers;
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    if (std::ranges::count(taken, column) + std::ranges::count(chosen, column) > 0) continue;
    std::string_view reason = "not in data.features";
    if (options.features.empty()) {
      reason = std::ranges::count(categorical, column) > 0
                   ? ""
                   : reason_to_leave_out(sheet, column, labels, options);
      if (is_numeric(sheet, column, options)) of_numbers.insert(reason);
    }
    if (reason == kAsDates) features.dates.push_back(column);
    reason.empty() ? chosen.push_back(column) : left_out[reason].push_back(sheet.title(column));
  }
  for (const auto& [reason, names] : left_out) {
    notes.add(fmt::format("Columns left out, as {}: {}.", reason, first_few(names, kMaxNamesShown)),
              of_numbers.contains(reason));
  }

  require_few_features(chosen.size());
  features.columns = chosen;
  choose_encoding(features, sheet, categorical, options);
  require_few_features(features.names.size());
  features.values = encode_sheet(sheet, features.encoding, options);
  if (options.features.empty() && category_names.size() == options.categorical.size()) {
    ask_about_codes(features, options);
  }
  notes.add(fmt::format("Features{}: {}.", options.features.empty() ? " (see data.features)" : "",
                        first_few(features.names, kMaxNamesShown)));
  return features;
}

}  // namespace fedbench
