#include "datasets/images/listing.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/data_kind.hpp"
#include "datasets/images/batches.hpp"
#include "datasets/images/image_files.hpp"

namespace fedbench {
namespace {

void refuse_columns(const ReadingOptions& options, bool has_levels) {
  for (const auto& [key, value] : {std::pair("label", options.label),
                                   {"patient", options.patient},
                                   {"site", options.site},
                                   {"split", options.split},
                                   {"path_column", options.path_column},
                                   {"image_folder", options.image_folder}}) {
    if (value.empty() || value == kNoColumn) continue;
    throw InputError("data.{} is for a manifest, which this is not{}", key,
                     has_levels ? "; data.levels says what folders mean" : "");
  }
}

DatasetIndex list_loose_images(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(path)) {
    return {.location = path.parent_path(), .samples = {{.name = path.filename()}}};
  }
  DatasetIndex dataset{.location = path};
  for (std::string& name : find_images(path, {}, dataset.notes).images) {
    dataset.samples.push_back({.name = std::move(name)});
  }
  return dataset;
}

std::string advice_on_tables(const std::filesystem::path& folder) {
  std::vector<std::string> tables;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (is_one_of(lower_case(entry.path().extension().native()), {".csv", ".tsv", ".xlsx"})) {
      tables.push_back(entry.path().filename());
    }
  }
  std::ranges::sort(tables);
  return tables.empty()
             ? ""
             : "\nIf a table has the labels, give it as the data: " + first_few(tables, 5);
}

DatasetIndex list_by_layout(const std::filesystem::path& path, const ReadingOptions& options,
                            Labels labels) {
  if (!std::filesystem::exists(path)) throw InputError("no such file or folder");
  if (const std::string_view key = setting_of_tables(options); !key.empty()) {
    throw InputError("{} is for a table of patients, not for images", key);
  }
  const bool is_folder = std::filesystem::is_directory(path);
  if (is_folder && options.levels.empty() && has_batches(path)) {
    refuse_columns(options, false);
    return list_batches(path, options, labels);
  }
  if (labels == Labels::ignored && (is_folder || is_image_file(path)))
    return list_loose_images(path);
  if (is_folder) {
    refuse_columns(options, true);
    try {
      return list_class_folders(path, options);
    } catch (const InputError& error) {
      throw InputError(error.what() + advice_on_tables(path));
    }
  }
  if (!options.levels.empty()) throw InputError("data.levels is for folders, which this is not");
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".npz") {
    refuse_columns(options, false);
    return list_medmnist(path, options, labels);
  }
  if (path.filename().native().find("-ubyte") != std::string::npos ||
      (extension == ".bin" && has_batches(path.parent_path()))) {
    throw InputError("this is one file of a set: give its folder");
  }
  if (is_one_of(extension, {".zip", ".tar", ".gz", ".tgz"})) {
    throw InputError("unpack this archive, and give the folder");
  }
  if (!is_image_file(path)) return list_manifest(path, options, labels);
  throw InputError("one image is not a data set; give class folders, a manifest or an .npz file");
}

void require_training_images(const DatasetIndex& dataset) {
  std::vector<bool> trained(dataset.classes.size());
  for (const Sample& sample : dataset.samples) {
    if (sample.split != Split::test) trained[sample.label] = true;
  }
  const auto untrained = std::find(trained.begin(), trained.end(), false);
  if (untrained == trained.end()) return;
  const std::string& name = dataset.classes[untrained - trained.begin()];
  throw InputError("the class {} has only test images (the classes are {}). To leave it out: {}",
                   excerpt(name), first_few(dataset.classes, 20),
                   set_option("data.drop_labels", name));
}

}  // namespace

void set_labels(DatasetIndex& dataset, ClassLabels read) {
  dataset.classes = std::move(read.classes);
  for (std::size_t index = 0; index < read.labels.size(); ++index) {
    dataset.samples[index].label = read.labels[index];
  }
  std::erase_if(dataset.samples, [](const Sample& sample) { return sample.label == kLeftOut; });
}

DatasetIndex list_images(const std::filesystem::path& path, const ReadingOptions& options,
                         Labels labels) {
  std::filesystem::path read = path;
  try {
    // Beside a manifest, the subfolders need not be classes.
    std::error_code absent;
    if (labels == Labels::required && options.levels.empty() &&
        std::filesystem::exists(path / "manifest.csv", absent)) {
      read /= "manifest.csv";
    }
    DatasetIndex dataset = list_by_layout(read, options, labels);
    for (Sample& sample : dataset.samples) {
      if (options.split == kNoColumn) sample.split = Split::unspecified;
      if (options.site == kNoColumn) sample.source.clear();
      if (options.patient == kNoColumn) sample.patient.clear();
    }
    if (labels == Labels::required) require_training_images(dataset);
    return dataset;
  } catch (const std::filesystem::filesystem_error& error) {
    const std::filesystem::path& culprit = error.path1().empty() ? read : error.path1();
    throw InputError("{}: {}", culprit.string(), error.code().message());
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (message.starts_with(read.string() + ':') || message.starts_with((read / "").string()))
      throw;
    throw InputError("{}: {}", read.string(), error.what());
  }
}

}  // namespace fedbench
