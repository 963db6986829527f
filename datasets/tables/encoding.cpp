#include "datasets/tables/encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/names.hpp"
#include "datasets/tables/cohort.hpp"
#include "datasets/tables/numbers.hpp"

namespace fedbench {
namespace {

constexpr double kGap = std::numeric_limits<double>::quiet_NaN();

/// The sheet's column of each feature.
std::vector<std::size_t> encoded_columns(const Sheet& sheet,
                                         std::span<const FeatureEncoding> encoding) {
  std::vector<std::size_t> columns;
  std::vector<std::string> missing;
  for (const FeatureEncoding& feature : encoding) {
    if (!is_one_of(feature.kind, {"number", "truth", "level"})) {
      throw InputError("the stored kind of feature {} is unknown", excerpt(feature.kind));
    }
    if (const std::optional<std::size_t> column = sheet.find(feature.column)) {
      columns.push_back(*column);
    } else if (std::ranges::count(missing, excerpt(feature.column)) == 0) {
      missing.push_back(excerpt(feature.column));
    }
  }
  if (missing.empty()) return columns;
  throw InputError("the model needs columns that are missing: {}", first_few(missing, 20));
}

double encode_truth(const CsvRow& row, std::size_t column, const ReadingOptions& options,
                    BadCells& bad) {
  const std::string_view cell = Sheet::cell(row, column);
  if (is_gap(cell, options)) return kGap;
  const std::optional<bool> truth = truth_of(cell);
  if (!truth) bad.add(row, column, excerpt(cell) + " is neither yes nor no");
  return truth == true ? 1 : 0;
}

/// The features that one column's levels have.
struct LevelFeatures {
  std::map<std::string, std::size_t> feature_of;
  std::string dropped;

  /// Sets this column's part of a row's `values`, which are 0 before.
  void encode(const CsvRow& row, std::size_t column, const ReadingOptions& options,
              std::span<double> values, BadCells& bad) const {
    const std::string_view cell = Sheet::cell(row, column);
    const std::string value = canonical_value(cell);
    if (const auto found = feature_of.find(value); found != feature_of.end()) {
      values[found->second] = 1;
    } else if (is_gap(cell, options)) {
      for (const auto& [level, feature] : feature_of) values[feature] = dropped.empty() ? 0 : kGap;
    } else if (value != dropped && !(has_only_ticks() && truth_of(value) == false)) {
      std::vector<std::string> known(dropped.empty() ? 0 : 1, dropped);
      for (const auto& [level, feature] : feature_of) known.push_back(level);
      bad.add(row, column,
              fmt::format("{} is none of the values in training ({})", excerpt(cell),
                          first_few(known, 10)));
    }
  }

  /// Where training had only "yes" and empty cells, a "no" is as an empty cell.
  [[nodiscard]] bool has_only_ticks() const {
    return dropped.empty() &&
           std::ranges::all_of(feature_of, [](auto& one) { return truth_of(one.first) == true; });
  }
};

}  // namespace

std::vector<double> encode_sheet(const Sheet& sheet, std::span<const FeatureEncoding> encoding,
                                 const ReadingOptions& options) {
  const std::vector<std::size_t> columns = encoded_columns(sheet, encoding);
  std::vector<std::size_t> numeric;
  std::map<std::size_t, LevelFeatures> levels;
  for (std::size_t feature = 0; feature < encoding.size(); ++feature) {
    if (encoding[feature].kind == "number") numeric.push_back(columns[feature]);
    if (encoding[feature].kind != "level") continue;
    levels[columns[feature]].feature_of[encoding[feature].level] = feature;
    levels[columns[feature]].dropped = encoding[feature].other_levels;
  }
  const std::vector<std::vector<double>> numbers = read_numbers(sheet, numeric, options);

  std::vector<double> values(sheet.rows().size() * encoding.size());
  BadCells bad(sheet);
  for (std::size_t index = 0; index < sheet.rows().size(); ++index) {
    const CsvRow& row = sheet.rows()[index];
    const auto own = std::span(values).subspan(index * encoding.size(), encoding.size());
    for (std::size_t feature = 0, number = 0; feature < encoding.size(); ++feature) {
      const std::string_view kind = encoding[feature].kind;
      if (kind == "number") own[feature] = numbers[number++][index];
      if (kind == "truth") own[feature] = encode_truth(row, columns[feature], options, bad);
    }
    for (const auto& [column, features] : levels) features.encode(row, column, options, own, bad);
  }
  bad.refuse("Mend these cells, or empty them to have them taken as missing.");
  return values;
}

EncodedRows encode_rows(const std::filesystem::path& file,
                        std::span<const FeatureEncoding> encoding,
                        const ReadingOptions& options) try {
  if (std::filesystem::is_directory(file)) throw InputError("this is a folder, not a table");
  ReadingOptions reading = options;
  if (is_workbook(file)) reading.decimal = '.';
  std::set<std::string> wanted;
  for (const FeatureEncoding& feature : encoding) wanted.insert(bare_name(feature.column));
  Sheet sheet(read_table_text(file, reading), [&wanted](std::string_view name) {
    return !name.empty() && wanted.contains(bare_name(name));
  });
  if (sheet.rows().size() > kMaxPatients) {
    throw InputError("{} rows are past the limit of {}", sheet.rows().size(), kMaxPatients);
  }
  return sheet.with_header([&] {
    sheet.keep_rows([](std::size_t /*row*/) { return true; });
    EncodedRows rows{encode_sheet(sheet, encoding, reading)};
    for (const CsvRow& row : sheet.rows()) rows.lines.push_back(row.line);
    return rows;
  });
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

}  // namespace fedbench
