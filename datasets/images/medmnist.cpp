#include "datasets/images/medmnist.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "datasets/images/listing.hpp"

namespace fedbench {
namespace {

constexpr std::array kArraySplits{Split::train, Split::val, Split::test};

struct KnownSet {
  std::string_view name;
  std::array<std::int64_t, 3> images;  ///< The sizes of train, val and test.
  std::string_view classes;            ///< Names in label order, separated by ';'.
};
constexpr std::string_view kOrgans =
    "bladder;left femur;right femur;heart;left kidney;right kidney;liver;left lung;right lung;"
    "pancreas;spleen";
/// From Yang et al., MedMNIST v2.
constexpr auto kKnownSets = std::to_array<KnownSet>({
    {"pneumoniamnist", {4708, 524, 624}, "normal;pneumonia"},
    {"breastmnist", {546, 78, 156}, "malignant;normal, benign"},
    {"octmnist",
     {97477, 10832, 1000},
     "choroidal neovascularization;diabetic macular edema;drusen;normal"},
    {"dermamnist",
     {7007, 1003, 2005},
     "actinic keratoses and intraepithelial carcinoma;basal cell carcinoma;benign keratosis-like "
     "lesions;dermatofibroma;melanoma;melanocytic nevi;vascular lesions"},
    {"pathmnist",
     {89996, 10004, 7180},
     "adipose;background;debris;lymphocytes;mucus;smooth muscle;normal colon mucosa;"
     "cancer-associated stroma;colorectal adenocarcinoma epithelium"},
    {"bloodmnist",
     {11959, 1712, 3421},
     "basophil;eosinophil;erythroblast;immature "
     "granulocytes;lymphocyte;monocyte;neutrophil;platelet"},
    {"tissuemnist",
     {165466, 23640, 47280},
     "collecting duct, connecting tubule;distal convoluted tubule;glomerular endothelial cells;"
     "interstitial endothelial cells;leukocytes;podocytes;proximal tubule segments;thick ascending "
     "limb"},
    {"organamnist", {}, kOrgans},
    {"organcmnist", {}, kOrgans},
    {"organsmnist", {}, kOrgans},
});

/// Class names by label for a MedMNIST set, recognised by its file's name or its splits' sizes.
std::map<std::string, std::string> known_class_names(const std::filesystem::path& file,
                                                     const std::array<std::int64_t, 3>& images) {
  std::map<std::string, std::string> names;
  const auto* const known = std::ranges::find_if(kKnownSets, [&](const KnownSet& set) {
    return set.images == images || bare_name(file.stem().native()).starts_with(set.name);
  });
  if (known == kKnownSets.end()) return names;
  for (const std::string& name : split_at(known->classes, ';')) {
    names.emplace(std::to_string(names.size()), name);
  }
  return names;
}

std::string array_name(Split split, std::string_view content) {
  constexpr std::array prefixes{"train", "val", "test"};
  return fmt::format("{}_{}", prefixes.at(static_cast<std::size_t>(split)), content);
}

/// Checks the array's type and shape, and returns a blank image of its height, width and channels.
Raster blank_image_of(const NpzArray& array) {
  const std::vector<std::int64_t>& shape = array.shape();
  const std::int64_t channels = shape.size() == 4 ? shape[3] : 1;
  if (array.type() != "u1" || shape.size() < 3 || shape.size() > 4 ||
      (channels != 1 && channels != 3)) {
    throw array.error(
        fmt::format("it is {} of shape ({}), not uint8 of shape (n, height, width[, 3])",
                    array.type(), fmt::join(shape, ", ")));
  }
  if (shape[0] > kMaxArrayImages) {
    throw array.error(fmt::format("{} images are past the limit of {}", shape[0], kMaxArrayImages));
  }
  // An empty array's height and width cannot be checked against its size, so allocate nothing.
  if (shape[0] == 0) return {};
  try {
    return Raster::blank(shape[1], shape[2], static_cast<int>(channels));
  } catch (const InputError& error) {
    throw array.error(error.what());
  }
}

void append_labels(NpzArray labels, std::int64_t count, std::vector<std::string>& values) {
  if (labels.shape() != std::vector{count} &&
      labels.shape() != std::vector<std::int64_t>{count, 1}) {
    throw labels.error(fmt::format("its shape is ({}), not one label for each of {} images",
                                   fmt::join(labels.shape(), ", "), count));
  }
  for (std::int64_t row = 0; row < count; ++row) {
    values.push_back(std::to_string(labels.read_integer()));
  }
}

}  // namespace

MedmnistImages::MedmnistImages(const std::filesystem::path& file,
                               const std::filesystem::path& scratch) {
  for (const Split split : kArraySplits) {
    if (!npz_has_array(file, array_name(split, "images"))) continue;
    Part& part = parts_.emplace_back(Part{{file, array_name(split, "images")}});
    part.blank = blank_image_of(part.array);
    if (!part.array.compressed()) continue;
    part.inflated = inflate_images(
        scratch, part.array.shape()[0], part.blank,
        [&part](std::span<std::uint8_t> pixels) { part.array.read(pixels); },
        [&part](std::string_view problem) { return part.array.error(problem); });
  }
}

Raster MedmnistImages::image(std::int32_t row) const {
  auto part = parts_.begin();
  for (; part != parts_.end() && row >= part->array.shape()[0]; ++part) {
    row -= static_cast<std::int32_t>(part->array.shape()[0]);
  }
  if (part == parts_.end()) throw InputError("this copy of the file has fewer images");
  Raster raster = part->blank;
  const std::uint64_t offset = row * raster.pixels.size();
  if (!part->inflated) {
    const std::lock_guard lock(mutex_);
    part->array.read_at(offset, raster.pixels);
  } else {
    read_pixels_at(part->inflated, offset, raster.pixels);
  }
  return raster;
}

DatasetIndex list_medmnist(const std::filesystem::path& file, const ReadingOptions& options,
                           Labels labels) {
  DatasetIndex dataset{.storage = SampleFormat::npz, .location = file.string()};
  std::vector<Sample>& samples = dataset.samples;
  SpeltLabels spelt{.place = [&samples](std::size_t at) { return samples[at].name; }};
  std::array<std::int64_t, 3> counts{};
  for (const Split split : kArraySplits) {
    const std::string name = array_name(split, "images");
    if (!npz_has_array(file, name)) continue;
    NpzArray array(file, name);
    Raster image = blank_image_of(array);
    const std::int64_t count = counts.at(static_cast<std::size_t>(split)) = array.shape()[0];
    if (labels == Labels::required) {
      append_labels({file, array_name(split, "labels")}, count, spelt.values);
    }
    for (std::int64_t row = 0; row < count; ++row) {
      if (!array.compressed()) array.read(image.pixels);  // Reading checks the CRC.
      samples.push_back({.name = fmt::format("{}[{}]", name, row),
                         .split = split,
                         .row = static_cast<std::int32_t>(samples.size())});
    }
  }
  if (samples.empty()) {
    throw InputError("no images in arrays named train_images, val_images or test_images");
  }
  if (labels == Labels::ignored) return dataset;
  spelt.names = known_class_names(file, counts);
  const auto has_name = [&](const std::string& value) { return spelt.names.contains(value); };
  if (!std::ranges::all_of(spelt.values, has_name)) spelt.names.clear();
  set_labels(dataset, read_labels(spelt, options, dataset.notes));
  return dataset;
}

}  // namespace fedbench
