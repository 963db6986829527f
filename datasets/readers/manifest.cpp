// A CSV with a row for each image: path and label, and optionally split, source, patient and
// quality.
#include <fmt/format.h>

#include <algorithm>

#include "datasets/readers/csv.hpp"
#include "datasets/readers/listing.hpp"
#include "datasets/readers/names.hpp"
#include "datasets/readers/text.hpp"
#include "kernels/error.hpp"

namespace fedbench {
namespace {

using Column = std::optional<std::size_t>;

/// The column with the earliest of `names` that the header has.
Column find_column(const CsvRow& header, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    Column found;
    for (std::size_t column = 0; column < header.cells.size(); ++column) {
      if (bare_name(header.cells[column]) != name) continue;
      if (found) {
        throw InputError(fmt::format("line {}: two columns are named \"{}\"", header.line, name));
      }
      found = column;
    }
    if (found) return found;
  }
  return std::nullopt;
}

struct ManifestColumns {
  explicit ManifestColumns(const CsvRow& header)
      : count(header.cells.size()),
        path(find_column(header, {"path", "filepath", "imagepath", "filename", "file", "image"})),
        label(find_column(header, {"label", "class", "target", "diagnosis"})),
        split(find_column(header, {"split", "subset"})),
        source(find_column(header, {"source", "site", "hospital"})),
        patient(find_column(header, {"patient", "patientid", "subject", "subjectid"})),
        quality(find_column(header, {"quality", "qualitylabel", "imagequality"})),
        quality_score(find_column(header, {"qualityscore"})) {}

  std::size_t count;
  Column path, label, split, source, patient, quality, quality_score;
};

/// Empty where the column is absent or the cell says that its value is missing.
std::string cell_value(const CsvRow& row, Column column) {
  if (!column || *column >= row.cells.size()) return {};
  const std::string& cell = row.cells[*column];
  return is_one_of(lower_case(cell), {"na", "n/a", "#n/a", "nan", "null", "-", "?"}) ? "" : cell;
}

InputError row_error(const CsvRow& row, std::string_view problem) {
  return InputError{fmt::format("line {}: {}", row.line, problem)};
}

Split split_of_row(const CsvRow& row, Column column) {
  const std::string name = cell_value(row, column);
  if (name.empty()) return Split::unspecified;
  if (const std::optional<Split> split = split_named(name)) return *split;
  throw row_error(row, fmt::format("the split is \"{}\", not train, val or test", name));
}

Sample sample_of_row(const CsvRow& row, const ManifestColumns& columns,
                     const std::filesystem::path& folder) {
  if (row.cells.size() > columns.count) {
    throw row_error(row, "more cells than the header has; quote any that holds the separator");
  }
  Sample sample{.name = cell_value(row, columns.path),
                .split = split_of_row(row, columns.split),
                .source = canonical_value(cell_value(row, columns.source)),
                .patient = canonical_value(cell_value(row, columns.patient)),
                .quality = canonical_value(cell_value(row, columns.quality)),
                .quality_score = cell_value(row, columns.quality_score)};
  if (sample.name.empty()) throw row_error(row, "the path is missing");
  std::ranges::replace(sample.name, '\\', '/');
  std::error_code unreachable;
  if (!std::filesystem::is_regular_file(folder / sample.name, unreachable)) {
    throw row_error(row, fmt::format("there is no file {} (paths start at the manifest's folder)",
                                     (folder / sample.name).string()));
  }
  return sample;
}

std::vector<CsvRow> manifest_rows(std::string_view text, Labels labels) {
  std::vector<CsvRow> rows = parse_csv(text, [](const CsvRow& row) {
    const ManifestColumns columns(row);
    return columns.path && columns.label;
  });
  if (rows.empty() && labels == Labels::ignored) {
    rows = parse_csv(text, [](const CsvRow& row) { return ManifestColumns(row).path.has_value(); });
  }
  if (rows.empty()) {
    throw InputError(labels == Labels::required ? "no header with the columns path and label"
                                                : "no header with the column path");
  }
  if (rows.size() == 1) throw InputError("there are no rows below the header");
  refuse_short_header(rows);
  return rows;
}

}  // namespace

Listing list_manifest(const std::filesystem::path& file, Labels labels) try {
  const std::vector<CsvRow> rows = manifest_rows(read_whole_file(file), labels);
  const ManifestColumns columns(rows.front());
  const std::filesystem::path folder = file.parent_path();
  Listing listing{.catalogue = {.location = folder.string()}};
  for (const CsvRow& row : std::span(rows).subspan(1)) {
    listing.catalogue.samples.push_back(sample_of_row(row, columns, folder));
    if (labels == Labels::ignored) continue;
    listing.class_names.push_back(cell_value(row, columns.label));
    if (listing.class_names.back().empty()) throw row_error(row, "the label is missing");
  }
  return listing;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", file.string(), error.what()));
}

}  // namespace fedbench
