// A table of patients: numbers, a diagnosis and perhaps a hospital for each.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "datasets/reading.hpp"
#include "datasets/tables/encoding.hpp"
#include "kernels/random.hpp"

namespace fedbench {

inline constexpr int kMaxPatients = 1'000'000;
inline constexpr int kMaxFeatures = 1024;

/// The "patients" here are the rows that have a label; one person may have several.
struct Cohort {
  std::vector<std::string> features;
  std::vector<double> values;        ///< [patients, features], with NaN for a missing one.
  std::vector<std::int32_t> labels;  ///< Places in `classes`. Of two, 1 is positive.
  std::vector<std::string> sites;    ///< In alphabetical order; none without data.site.
  std::vector<std::int32_t> site_of;
  std::vector<std::int32_t> groups;  ///< As Sample::group.
  std::vector<Split> splits;

  // Only the rank that reads the table has these.
  std::vector<std::string> classes;
  std::vector<FeatureEncoding> encoding;  ///< [features]
  std::vector<std::string> patient_ids;   ///< [patients], as Sample::patient.
  bool counts_validation = false;         ///< Whether the checksum covers the `val` split too.
  int people = 0;                         ///< Distinct patient ids, plus the rows that have no id.
  ReadingNotes notes;

  [[nodiscard]] int patients() const { return static_cast<int>(labels.size()); }
  /// The SHA-256 of the values, labels, sites, groups and test split, however they are spelt.
  [[nodiscard]] std::string checksum() const;
};

/// Sample i is row i, and is named "row i". It needs the members that only the reading rank has.
/// The location is left empty.
DatasetIndex index_of(const Cohort& cohort);

// These throw an InputError with the lines and columns, but with no file name.
Cohort read_cohort(const std::filesystem::path& file, ReadingOptions options);
Cohort parse_cohort(std::string_view text, const ReadingOptions& options);

/// A CSV of made-up patients in the proportions of the surveillance paper's cohort: `Age`, its 13
/// lab values as grades from 1 to 7, `site` and `label`.
std::string synthetic_cohort_csv(int patients, RandomKey key);

}  // namespace fedbench
