// What the columns of a table of patients mean.
#include "datasets/tables/cohort.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "core/sha256.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/data_kind.hpp"
#include "datasets/names.hpp"
#include "datasets/partition/groups.hpp"
#include "datasets/tables/columns.hpp"
#include "datasets/tables/features.hpp"

namespace fedbench {
namespace {

/// Reads the labels into `cohort`, and drops the rows that have none from the sheet.
void read_diagnoses(Sheet& sheet, std::span<const std::size_t> columns,
                    const ReadingOptions& options, Cohort& cohort) {
  SpeltLabels spelt = spelt_labels(sheet, columns);
  spelt.of_patients = true;
  ClassLabels read = read_labels(spelt, options, cohort.notes);
  sheet.keep_rows([&](std::size_t row) { return read.labels[row] != kLeftOut; });
  std::erase(read.labels, kLeftOut);
  cohort.labels = std::move(read.labels);
  cohort.classes = std::move(read.classes);
  for (std::int32_t label = 0; cohort.classes.size() > 2 && label < std::ssize(cohort.classes);
       ++label) {
    if (std::ranges::count(cohort.labels, label) >= 2) continue;
    if (cohort.classes.size() > 20 && std::ranges::all_of(cohort.classes, is_number)) {
      throw InputError(
          "the label has {} different numbers, as a measurement would, but fedbench only "
          "classifies",
          cohort.classes.size());
    }
    throw InputError(
        "the class {} has one row, but it takes two to train and to test. To leave it out: {}",
        excerpt(cohort.classes[label]), set_option("data.drop_labels", cohort.classes[label]));
  }
  const auto positives = std::ranges::count(cohort.labels, 1);
  const auto negatives = cohort.patients() - positives;
  if (std::min(positives, negatives) >= 2) return;
  throw InputError(
      "{} patients are positive and {} negative, but it takes two of each to train and to test",
      positives, negatives);
}

void read_hospitals(const Sheet& sheet, std::size_t column, Cohort& cohort) {
  std::map<std::string, std::int32_t> site_of_value;
  BadCells bad(sheet);
  for (const CsvRow& row : sheet.rows()) {
    site_of_value[value_in(row, column)];
    if (value_in(row, column).empty()) bad.add(row, column, "the site is missing");
  }
  bad.refuse("Mend these cells, or do without data.site.");
  for (std::int32_t site = 0; auto& entry : site_of_value) entry.second = site++;
  cohort.sites.resize(site_of_value.size());
  for (const CsvRow& row : sheet.rows()) {
    std::string& name =
        cohort.sites[cohort.site_of.emplace_back(site_of_value[value_in(row, column)])];
    if (name.empty()) name = Sheet::cell(row, column);
  }
}

/// A hash of each row's features and label, for finding duplicates. It is empty if independent
/// columns would give that row several times by chance, since such rows are different people. Rows
/// that are mostly missing values also match easily, so all their cells are hashed.
std::vector<std::string> row_contents(const Sheet& sheet, const Cohort& cohort, bool has_patients) {
  // Among patients with several rows, a few chance ties would chain them all into one group.
  const double too_common = has_patients ? 0.01 : 5;
  const std::size_t width = cohort.features.size();
  const std::size_t rows = cohort.labels.size();
  std::vector<double> by_chance(rows, static_cast<double>(rows));
  for (std::size_t column = 0; column <= width; ++column) {
    const auto bits = [&](std::size_t row) {
      return std::bit_cast<std::uint64_t>(column == width ? cohort.labels[row]
                                                          : cohort.values[row * width + column]);
    };
    std::unordered_map<std::uint64_t, double> counts;
    for (std::size_t row = 0; row < rows; ++row) ++counts[bits(row)];
    for (std::size_t row = 0; row < rows; ++row) {
      by_chance[row] *= counts[bits(row)] / static_cast<double>(rows);
    }
  }
  std::vector<std::string> contents(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    if (by_chance[row] >= too_common) continue;
    const auto values = std::span(cohort.values).subspan(row * width, width);
    Sha256 hash;
    hash.add(std::as_bytes(values)).add(std::as_bytes(std::span(&cohort.labels[row], 1)));
    if (2 * std::ranges::count_if(values, [](double x) { return std::isnan(x); }) >
        std::ssize(values)) {
      for (const std::string& cell : sheet.rows()[row].cells)
        hash.add(canonical_value(cell) + '\n');
    }
    contents[row] = hash.finish();
  }
  return contents;
}

void read_groups(const Sheet& sheet, Column patient, const ReadingOptions& options,
                 Cohort& cohort) {
  std::vector<Sample> samples;
  for (const CsvRow& row : sheet.rows()) {
    const std::size_t index = samples.size();
    samples.push_back({.label = cohort.labels[index],
                       .split = cohort.splits[index],
                       .source = cohort.sites.empty() ? "" : cohort.sites[cohort.site_of[index]],
                       .patient = value_in(row, patient)});
  }
  group_samples(samples,
                options.group_equal_rows ? row_contents(sheet, cohort, patient.has_value())
                                         : std::vector<std::string>(samples.size()),
                "rows", options, cohort.notes);
  std::set<std::string_view> known;
  for (const Sample& sample : samples) {
    cohort.groups.push_back(sample.group);
    cohort.patient_ids.push_back(sample.patient);
    if (sample.patient.empty() || known.insert(sample.patient).second) ++cohort.people;
  }
  if (patient && cohort.people < cohort.patients()) {
    cohort.notes.add(fmt::format("{} rows are of {} patients, by the column {}.", cohort.patients(),
                                 cohort.people, excerpt(sheet.title(*patient))));
  }
}

Cohort read_sheet(Sheet& sheet, const ReadingOptions& options) {
  Cohort cohort{.counts_validation = options.many_classes};
  std::vector<std::size_t> taken = label_columns(sheet, options, {}, true);
  cohort.notes.add(fmt::format("The label is the column {}.", excerpt(sheet.title(taken.front()))));
  read_diagnoses(sheet, taken, options, cohort);
  const auto take = [&](Column column, std::string_view setting) {
    if (column == taken.front()) throw InputError("{} is the label's column", setting);
    if (column) taken.push_back(*column);
    return column;
  };
  // In `surveillance`, sites replace the study's own clients, so only a named column counts there.
  const Column site = options.site.empty() && !options.many_classes
                          ? Column()
                          : take(site_column(sheet, options), "data.site");
  const Column patient = take(patient_column(sheet, options), "data.patient");
  const Column split = take(split_column(sheet, options), "data.split");
  if (site) read_hospitals(sheet, *site, cohort);
  cohort.splits = read_splits(sheet, split);
  if (const auto tested = std::ranges::count(cohort.splits, Split::test); split && tested > 0) {
    cohort.notes.add(fmt::format("The test set is the {} rows that the column {} names.", tested,
                                 excerpt(sheet.title(*split))));
  }

  Features features = read_features(sheet, cohort.labels, taken, options, cohort.notes);
  cohort.features = std::move(features.names);
  cohort.encoding = std::move(features.encoding);
  cohort.values = std::move(features.values);
  taken.insert(taken.end(), features.dates.begin(), features.dates.end());
  if (!options.features.empty())
    taken.insert(taken.end(), features.columns.begin(), features.columns.end());
  if (!patient && options.patient.empty())
    ask_about_patients(sheet, cohort.labels, taken, features.columns);
  read_groups(sheet, patient, options, cohort);
  return cohort;
}

}  // namespace

std::string Cohort::checksum() const {
  Sha256 hash;
  hash.add(fmt::format("{} {} {}\n", patients(), features.size(), sites.size()))
      .add(std::as_bytes(std::span(values)))
      .add(std::as_bytes(std::span(labels)))
      .add(std::as_bytes(std::span(site_of)));
  for (int row = 0; row < patients(); ++row) {
    if (groups[row] != row) hash.add(fmt::format("{} with {}\n", row, groups[row]));
    if (splits[row] == Split::test) hash.add(fmt::format("{} test\n", row));
    if (splits[row] == Split::val && counts_validation) hash.add(fmt::format("{} val\n", row));
  }
  return hash.finish();
}

DatasetIndex index_of(const Cohort& cohort) {
  DatasetIndex dataset{.storage = SampleFormat::table,
                       .classes = cohort.classes,
                       .checksum = cohort.checksum(),
                       .notes = cohort.notes};
  for (int row = 0; row < cohort.patients(); ++row) {
    dataset.samples.push_back(
        {.name = fmt::format("row {}", row),
         .label = cohort.labels[row],
         .split = cohort.splits[row],
         .source = cohort.sites.empty() ? "" : cohort.sites[cohort.site_of[row]],
         .patient = cohort.patient_ids.empty() ? "" : cohort.patient_ids[row],
         .group = cohort.groups[row],
         .row = row});
  }
  return dataset;
}

Cohort read_cohort(const std::filesystem::path& file, ReadingOptions options) {
  if (std::filesystem::is_directory(file)) {
    throw InputError("this is a folder, but the study takes one table of patients");
  }
  if (const std::string_view key = setting_of_images(options); !key.empty()) {
    throw InputError("{} is for images, and this is a table of patients", key);
  }
  if (is_workbook(file)) options.decimal = '.';
  return parse_cohort(read_table_text(file, options), options);
}

Cohort parse_cohort(std::string_view text, const ReadingOptions& options) {
  Sheet sheet(text, [&](std::string_view name) { return heads_labels(name, options); });
  if (sheet.rows().size() > kMaxPatients) {
    throw InputError("{} patients are past the limit of {}", sheet.rows().size(), kMaxPatients);
  }
  return sheet.with_header([&] { return read_sheet(sheet, options); });
}

}  // namespace fedbench
