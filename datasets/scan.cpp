// From a path to a catalogue: picks the reader, then adds labels, groups and the checksum.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "datasets/catalogue.hpp"
#include "datasets/dicom.hpp"
#include "datasets/image/raster.hpp"
#include "datasets/images.hpp"
#include "datasets/readers/listing.hpp"
#include "datasets/readers/medmnist.hpp"
#include "datasets/readers/names.hpp"
#include "datasets/readers/text.hpp"
#include "kernels/error.hpp"
#include "kernels/sha256.hpp"

namespace fedbench {
namespace {

Listing list_loose_images(const std::filesystem::path& folder,
                          const std::vector<std::string>& names) {
  Listing listing{.catalogue = {.location = folder.string()}};
  for (const std::string& name : names) listing.catalogue.samples.push_back({.name = name});
  return listing;
}

Listing list_samples(const std::filesystem::path& path, Labels labels) try {
  if (!std::filesystem::exists(path)) throw InputError(path.string() + ": no such file or folder");
  if (std::filesystem::is_directory(path)) {
    if (labels == Labels::ignored) return list_loose_images(path, list_image_files(path));
    // Beside a manifest, the subfolders need not be classes.
    const std::filesystem::path manifest = path / "manifest.csv";
    return std::filesystem::exists(manifest) ? list_manifest(manifest, labels)
                                             : list_class_folders(path);
  }
  refuse_dicom(path);
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".npz") return list_medmnist(path, labels);
  if (is_one_of(extension, {".zip", ".tar", ".gz", ".tgz"})) {
    throw InputError(path.string() + ": unpack this archive, and give the folder");
  }
  if (!has_image_extension(path)) return list_manifest(path, labels);
  if (labels == Labels::ignored) return list_loose_images(path.parent_path(), {path.filename()});
  throw InputError(path.string() +
                   ": one image is not a data set; give class folders, a manifest "
                   "CSV or an .npz file");
} catch (const std::filesystem::filesystem_error& error) {
  const std::filesystem::path& culprit = error.path1().empty() ? path : error.path1();
  throw InputError(fmt::format("{}: {}", culprit.string(), error.code().message()));
}

/// Each sample's SHA-256. Also sets the catalogue's channels.
std::vector<std::string> digest_files(Catalogue& catalogue) {
  std::vector<std::string> digests;
  std::vector<std::string> problems;
  for (std::int32_t index = 0; index < std::ssize(catalogue.samples); ++index) {
    const std::size_t digested = digests.size();
    try {
      const std::string file = read_whole_file(catalogue.path_of(index));
      digests.push_back(Sha256().add(file).finish());
      if (catalogue.channels == 1 && has_colour(file)) catalogue.channels = 3;
    } catch (const InputError& error) {
      refuse_dicom(catalogue.path_of(index));
      // A file that opens but is damaged is left to find_unreadable, which names all such at once.
      if (digests.size() > digested) continue;
      problems.push_back(fmt::format("{}: {}", catalogue.path_of(index), error.what()));
    }
  }
  refuse_unreadable(problems);
  return digests;
}

/// As digest_files. A split's samples are together, and start at row 0.
std::vector<std::string> digest_arrays(Catalogue& catalogue) {
  std::vector<std::string> digests;
  while (digests.size() < catalogue.samples.size()) {
    MedmnistImages images(catalogue.location, catalogue.samples[digests.size()].split);
    for (std::int32_t row = 0; row < images.count(); ++row) {
      const Raster& image = images.advance_to(row);
      digests.push_back(Sha256()
                            .add(fmt::format("{} {}\n", image.height, image.width))
                            .add(std::as_bytes(std::span(image.pixels)))
                            .finish());
      if (has_colour(image)) catalogue.channels = 3;
    }
  }
  return digests;
}

/// Joins samples that share a patient or their bytes. A group's number is its first sample's index.
void assign_groups(std::vector<Sample>& samples, const std::vector<std::string>& digests) {
  SampleIndices parent(samples.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](std::int32_t index) {
    while (parent[index] != index) index = parent[index] = parent[parent[index]];
    return index;
  };
  std::unordered_map<std::string, std::int32_t> first_with_trait;
  const auto join = [&](std::int32_t index, const std::string& trait) {
    const std::int32_t theirs = root(first_with_trait.try_emplace(trait, index).first->second);
    const std::int32_t ours = root(index);
    parent[std::max(theirs, ours)] = std::min(theirs, ours);
  };
  for (std::int32_t index = 0; index < std::ssize(samples); ++index) {
    const Sample& sample = samples[index];
    join(index, digests[index]);
    if (!sample.patient.empty()) join(index, sample.source + '\0' + sample.patient);
  }
  for (std::int32_t index = 0; index < std::ssize(samples); ++index) {
    samples[index].group = root(index);
  }
}

void describe_content(Catalogue& catalogue) {
  const std::vector<std::string> digests =
      catalogue.storage == SampleFormat::npz ? digest_arrays(catalogue) : digest_files(catalogue);
  assign_groups(catalogue.samples, digests);
  Sha256 checksum;
  for (std::size_t index = 0; index < digests.size(); ++index) {
    const Sample& sample = catalogue.samples[index];
    checksum.add(fmt::format("{} {} {} {} {}\n", digests[index], sample.label,
                             static_cast<int>(sample.split), sample.group, sample.source));
    if (sample.quality.empty() && sample.quality_score.empty()) continue;
    checksum.add(fmt::format("quality {} {}\n", sample.quality, sample.quality_score));
  }
  catalogue.checksum = checksum.finish();
}

void require_learnable_classes(const Catalogue& catalogue, const std::filesystem::path& path) {
  constexpr std::size_t max_classes = 1000;
  const std::vector<std::string>& classes = catalogue.classes;
  if (classes.size() < 2) {
    throw InputError(fmt::format("{}: the only class is \"{}\", and training needs two or more",
                                 path.string(), classes.front()));
  }
  if (classes.size() > max_classes) {
    throw InputError(fmt::format("{}: {} classes are past the limit of {}; are the labels ids?",
                                 path.string(), classes.size(), max_classes));
  }
  std::vector<bool> trained(classes.size());
  for (const Sample& sample : catalogue.samples) {
    if (sample.split != Split::test) trained[sample.label] = true;
  }
  if (const auto untrained = std::find(trained.begin(), trained.end(), false);
      untrained != trained.end()) {
    throw InputError(fmt::format("{}: the class \"{}\" has only test images (the classes are {})",
                                 path.string(), classes[untrained - trained.begin()],
                                 fmt::join(classes, ", ")));
  }
}

}  // namespace

Catalogue scan_dataset(const std::filesystem::path& path) {
  Listing listing = list_samples(path, Labels::required);
  assign_labels(listing.catalogue, listing.class_names);
  require_learnable_classes(listing.catalogue, path);
  describe_content(listing.catalogue);
  return std::move(listing.catalogue);
}

Catalogue scan_unlabelled(const std::filesystem::path& path) {
  Catalogue catalogue = list_samples(path, Labels::ignored).catalogue;
  describe_content(catalogue);
  return catalogue;
}

}  // namespace fedbench
