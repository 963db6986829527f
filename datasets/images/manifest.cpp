// A table with a row for each image: its path or id, its label, and perhaps its split, site,
// patient and quality.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/images/image_files.hpp"
#include "datasets/images/listing.hpp"
#include "datasets/names.hpp"
#include "datasets/tables/columns.hpp"
#include "datasets/tables/numbers.hpp"

namespace fedbench {
namespace {

const std::initializer_list<std::string_view> kPathNames{"path",     "filepath", "imagepath",
                                                         "filename", "file",     "image"};

/// The columns whose first rows name the most distinct files; over half of the rows must name one.
std::vector<std::size_t> columns_of_files(const Sheet& sheet, ImageFinder& finder) {
  constexpr std::size_t kRows = 100;
  const auto rows = std::span(sheet.rows()).first(std::min(sheet.rows().size(), kRows));
  std::vector<std::size_t> best;
  std::size_t most = std::min<std::size_t>(rows.size(), 3);
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    if (sheet.names()[column].empty() || heads_labels(sheet.names()[column], {})) continue;
    std::set<std::string> files;
    std::size_t found = 0;
    for (const CsvRow& row : rows) {
      const std::vector<std::string> named = finder.find(std::string(Sheet::cell(row, column)));
      found += named.size() == 1 ? 1 : 0;
      if (named.size() == 1) files.insert(named.front());
    }
    if (2 * found <= rows.size() || files.size() < most) continue;
    if (files.size() > std::exchange(most, files.size())) best.clear();
    best.push_back(column);
  }
  return best;
}

bool names_an_image(std::string_view heading) {
  const std::string bare = bare_name(heading);
  return std::ranges::any_of(
      std::array{"image", "img", "file", "photo", "picture", "scan", "xray"},
      [&](std::string_view word) { return bare.starts_with(word) || bare.ends_with(word); });
}

std::size_t path_column(const Sheet& sheet, const ReadingOptions& options, ImageFinder& finder) {
  if (!options.path_column.empty()) return sheet.column(options.path_column, "data.path_column");
  const std::vector<std::size_t> usual = sheet.find_all(kPathNames);
  for (const std::size_t column : usual) {
    if (usual.size() == 1 || sheet.rows().empty() ||
        !finder.find(std::string(Sheet::cell(sheet.rows().front(), column))).empty()) {
      return column;
    }
  }
  if (!usual.empty()) return usual.front();
  const std::vector<std::size_t> found = columns_of_files(sheet, finder);
  if (found.size() == 1) return found.front();
  throw InputError(
      "{}. Name the images' column, for instance with {}; data.image_folder says where they are",
      found.empty() ? "no column is named path, or has the names of images here"
                    : "several columns name images",
      set_option("data.path_column", sheet.names()[found.empty() ? 0 : found.front()]));
}

Column first_named(const Sheet& sheet, std::initializer_list<std::string_view> names) {
  const std::vector<std::size_t> found = sheet.find_all(names);
  return found.empty() ? Column() : found.front();
}

class Manifest {
 public:
  Manifest(Sheet& sheet, const std::filesystem::path& folder, const ReadingOptions& options)
      : sheet_(sheet),
        options_(options),
        finder_(folder),
        path_(path_column(sheet, options, finder_)),
        dataset_{.location = folder} {}

  DatasetIndex read(Labels labels) && {
    sheet_.keep_rows([](std::size_t /*row*/) { return true; });
    if (labels == Labels::ignored) {
      for (std::string& name : file_names()) dataset_.samples.push_back({.name = std::move(name)});
      return std::move(dataset_);
    }
    const Column patient = patient_column(sheet_, options_);
    const Column site = site_column(sheet_, options_);
    const Column split = split_column(sheet_, options_);
    const Column quality = first_named(sheet_, {"quality", "qualitylabel", "imagequality"});
    const Column score = first_named(sheet_, {"qualityscore"});
    for (const Column column : {Column(path_), patient, site, split, quality, score}) {
      if (column) used_.push_back(*column);
    }
    const std::vector<std::size_t> label = label_columns(sheet_, options_, used_, false);
    used_.insert(used_.end(), label.begin(), label.end());
    note_columns(label, patient, site, split);

    const std::vector<Split> splits = read_splits(sheet_, split);
    for (std::string& name : file_names()) {
      const std::size_t index = dataset_.samples.size();
      const CsvRow& row = sheet_.rows()[index];
      const bool has_score = score && !is_missing_cell(Sheet::cell(row, *score));
      dataset_.samples.push_back(
          {.split = splits[index],
           .source = value_in(row, site),
           .patient = patient ? value_in(row, patient) : patient_in_path(name),
           .quality = value_in(row, quality),
           .quality_score = has_score ? std::string(Sheet::cell(row, *score)) : ""});
      dataset_.samples.back().name = std::move(name);
    }
    SpeltLabels spelt = spelt_labels(sheet_, label);
    merge_rows(spelt.values, label.front());
    const ClassLabels read = read_labels(spelt, options_, dataset_.notes);
    if (!patient && options_.patient.empty()) look_for_patients(read.labels);
    set_labels(dataset_, read);
    return std::move(dataset_);
  }

 private:
  /// The name of each row's image file.
  std::vector<std::string> file_names() {
    constexpr std::size_t kMaxReported = 1000;
    std::vector<std::string> names;
    BadCells bad(sheet_);
    std::size_t faults = 0;
    for (const CsvRow& row : sheet_.rows()) {
      const std::string cell(Sheet::cell(row, path_));
      std::vector<std::string> found;
      if (!is_missing_cell(cell)) found = finder_.find(cell);
      names.push_back(found.empty() ? "" : found.front());
      if (found.size() == 1) continue;
      bad.add(row, path_,
              is_missing_cell(cell) ? "the path is missing"
              : found.empty()
                  ? fmt::format("there is no file \"{:.300}\"", cell)
                  : fmt::format("{} may be {} or {}", excerpt(cell), found[0], found[1]));
      if (++faults == kMaxReported) break;
    }
    bad.refuse(
        fmt::format("Images are looked for in {} and below. --set data.image_folder=FOLDER "
                    "names another folder.",
                    dataset_.location.empty() ? "." : dataset_.location));
    return names;
  }

  /// Merges the rows that name one file. If each row is a bounding box, their findings are joined.
  void merge_rows(std::vector<std::string>& labels, std::size_t label_column) {
    const bool has_boxes = !sheet_.find_all({"x", "xmin", "x1", "bbox", "box"}).empty();
    std::vector<Sample>& samples = dataset_.samples;
    std::unordered_map<std::string, std::size_t> first_row;
    std::vector<bool> kept;
    BadCells bad(sheet_);
    for (std::size_t row = 0; row < samples.size(); ++row) {
      const auto [entry, is_new] =
          first_row.try_emplace(std::filesystem::path(samples[row].name).lexically_normal(), row);
      kept.push_back(is_new);
      const Sample& first = samples[entry->second];
      std::string& findings = labels[entry->second];
      const auto disagree = [&](std::size_t column, std::string_view what) {
        bad.add(sheet_.rows()[row], column,
                fmt::format("{} has another {} on line {}", excerpt(first.name), what,
                            sheet_.rows()[entry->second].line));
      };
      if (std::tie(first.split, first.source, first.patient) !=
          std::tie(samples[row].split, samples[row].source, samples[row].patient)) {
        disagree(path_, "split, site or patient");
      }
      const std::string own = canonical_value(labels[row]);
      if (is_new || own == canonical_value(findings) ||
          std::ranges::count(split_at(findings, kFindingSeparator), own, canonical_value) > 0) {
        continue;
      }
      if (has_boxes && !own.empty() && !truth_of(own) && !truth_of(findings)) {
        findings += kFindingSeparator + labels[row];
      } else {
        disagree(label_column, "label");
      }
    }
    bad.refuse("Give each image one of them.");
    const std::size_t rows = samples.size();
    const auto keep = [&kept](auto& list) {
      std::erase_if(list, [&](const auto& item) { return !kept[&item - list.data()]; });
    };
    keep(samples);
    keep(labels);
    sheet_.keep_rows([&](std::size_t row) { return kept[row]; });
    if (samples.size() == rows) return;
    dataset_.notes.add(fmt::format("{} rows are of {} images.", rows, samples.size()), true);
  }

  void look_for_patients(std::span<const std::int32_t> labels) {
    std::set<std::string> patients;
    for (const Sample& sample : dataset_.samples) patients.insert(sample.patient);
    if (patients.erase("") > 0) ask_about_patients(sheet_, labels, used_);
    if (patients.empty()) return;
    dataset_.notes.add(
        fmt::format("Patients, by the names of folders or files: {}.", patients.size()), true);
  }

  void note_columns(std::span<const std::size_t> label, Column patient, Column site, Column split) {
    constexpr std::size_t kMaxNames = 80;
    const auto titles = [&](const auto& is_wanted) {
      std::vector<std::string> names;
      for (std::size_t column = 0; column < sheet_.names().size(); ++column) {
        if (is_wanted(column)) names.push_back(sheet_.title(column));
      }
      return first_few(names, kMaxNames);
    };
    std::string roles =
        fmt::format("image: {}; label: {}", sheet_.title(path_),
                    titles([&](auto at) { return std::ranges::count(label, at) > 0; }));
    bool is_new = false;
    for (const auto& [role, column] :
         {std::pair("patient", patient), {"site", site}, {"split", split}}) {
      if (!column) continue;
      roles += fmt::format("; {}: {}", role, sheet_.title(*column));
      is_new |= !is_one_of(bare_name(sheet_.title(*column)),
                           {"patient", "patientid", "subject", "subjectid", "source", "site",
                            "hospital", "split", "subset"});
    }
    dataset_.notes.add(fmt::format("The manifest's columns are {}.", roles), is_new);
    const std::string ignored = titles([&](auto at) { return std::ranges::count(used_, at) == 0; });
    if (!ignored.empty()) dataset_.notes.add(fmt::format("Columns ignored: {}.", ignored));
  }

  Sheet& sheet_;
  const ReadingOptions& options_;
  ImageFinder finder_;
  std::size_t path_;
  DatasetIndex dataset_;
  std::vector<std::size_t> used_;
};

Sheet manifest_sheet(std::string_view text, const ReadingOptions& options) {
  return {text, [&options](std::string_view name) {
            return heads_labels(name, options) || is_same_name(name, options.path_column) ||
                   is_one_of(bare_name(name), kPathNames);
          }};
}

}  // namespace

DatasetIndex list_manifest(const std::filesystem::path& file, const ReadingOptions& options,
                           Labels labels) {
  std::filesystem::path folder = file.parent_path();
  if (!options.image_folder.empty()) {
    const bool is_beside = std::filesystem::is_directory(folder / options.image_folder);
    folder = is_beside ? folder / options.image_folder : options.image_folder;
    if (!std::filesystem::is_directory(folder)) {
      throw InputError("there is no folder {} (data.image_folder)", folder.string());
    }
  }
  Sheet sheet = manifest_sheet(read_table_text(file, options), options);
  return sheet.with_header([&] { return Manifest(sheet, folder, options).read(labels); });
}

ManifestSigns manifest_signs(std::string_view text, const std::filesystem::path& folder) try {
  constexpr std::size_t kMaxFiles = 200'000;
  const Sheet sheet = manifest_sheet(text, {});
  for (const std::size_t column : sheet.find_all(kPathNames)) {
    // A few recurring values are findings, as of a pathology's "path", and name no files.
    const std::vector<std::string> cells = sheet.cells(column);
    if (4 * std::set(cells.begin(), cells.end()).size() > cells.size()) return {true};
  }
  // Any whole number may be the name of some unrelated image, so its heading must agree.
  ImageFinder finder(folder, kMaxFiles);
  std::string ids;
  for (const std::size_t column : columns_of_files(sheet, finder)) {
    const std::string& name = sheet.names()[column];
    if (!is_numeric(sheet, column, {}) || names_an_image(name)) return {true};
    if (names_an_id(name)) ids = name;
  }
  for (std::size_t column = 0; column < sheet.names().size() && !ids.empty(); ++column) {
    const std::string& name = sheet.names()[column];
    if (is_numeric(sheet, column, {}) && !names_an_id(name) && !heads_labels(name, {}) &&
        !names_a_site_or_split(name)) {
      return {false, ids};
    }
  }
  return {!ids.empty()};
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace fedbench
