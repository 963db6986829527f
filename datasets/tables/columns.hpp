// The columns that manifests and tables of patients have in common: label, patient, site and split.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "datasets/labels.hpp"
#include "datasets/tables/sheet.hpp"

namespace fedbench {

using Column = std::optional<std::size_t>;

/// Whether `name` is the column that data.label names or, if that is unset, a label's usual name.
bool heads_labels(std::string_view name, const ReadingOptions& options);
/// The label's column, or several that are one-hot. Those in `taken` are no candidates.
std::vector<std::size_t> label_columns(const Sheet& sheet, const ReadingOptions& options,
                                       std::span<const std::size_t> taken, bool of_patients);
SpeltLabels spelt_labels(const Sheet& sheet, std::span<const std::size_t> columns);

// Each is the column that its setting names, or else one with a usual name.
Column patient_column(const Sheet& sheet, const ReadingOptions& options);
Column site_column(const Sheet& sheet, const ReadingOptions& options);
Column split_column(const Sheet& sheet, const ReadingOptions& options);

/// The canonical value of a cell; empty if it is missing, or there is no such column.
std::string value_in(const CsvRow& row, Column column);
/// The split of each row.
std::vector<Split> read_splits(const Sheet& sheet, Column column);

bool names_an_id(std::string_view name);
bool names_a_site_or_split(std::string_view name);

/// Throws InputError if a column that is not `used` looks like the ids of repeated patients.
void ask_about_patients(const Sheet& sheet, std::span<const std::int32_t> labels,
                        std::span<const std::size_t> used,
                        std::span<const std::size_t> features = {});

}  // namespace fedbench
