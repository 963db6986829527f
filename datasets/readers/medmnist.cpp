#include "datasets/readers/medmnist.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "datasets/readers/listing.hpp"

namespace fedbench {
namespace {

std::string array_name(Split split, std::string_view content) {
  constexpr std::array prefixes{"train", "val", "test"};
  return fmt::format("{}_{}", prefixes.at(static_cast<std::size_t>(split)), content);
}

void append_class_names(NpzArray labels, std::int64_t count, std::vector<std::string>& names) {
  if (labels.shape() != std::vector{count} &&
      labels.shape() != std::vector<std::int64_t>{count, 1}) {
    throw labels.error(fmt::format("its shape is ({}), not one label for each of {} images",
                                   fmt::join(labels.shape(), ", "), count));
  }
  for (std::int64_t row = 0; row < count; ++row) {
    names.push_back(std::to_string(labels.read_integer()));
  }
}

}  // namespace

MedmnistImages::MedmnistImages(const std::filesystem::path& file, Split split)
    : array_(file, array_name(split, "images")) {
  constexpr std::int64_t max_count = 2'000'000;
  const std::vector<std::int64_t>& shape = array_.shape();
  const std::int64_t channels = shape.size() == 4 ? shape[3] : 1;
  if (array_.type() != "u1" || shape.size() < 3 || shape.size() > 4 ||
      (channels != 1 && channels != 3)) {
    throw array_.error(
        fmt::format("it is {} of shape ({}), not uint8 of shape (n, height, width[, 3])",
                    array_.type(), fmt::join(shape, ", ")));
  }
  if (shape[0] > max_count) {
    throw array_.error(fmt::format("{} images are past the limit of {}", shape[0], max_count));
  }
  // No bytes vouch for the other extents of an empty array.
  if (shape[0] == 0) return;
  try {
    image_ = Raster::blank(shape[1], shape[2], static_cast<int>(channels));
  } catch (const InputError& error) {
    throw array_.error(error.what());
  }
}

const Raster& MedmnistImages::advance_to(std::int32_t row) {
  for (; rows_read_ <= row; ++rows_read_) array_.read(image_.pixels);
  return image_;
}

Listing list_medmnist(const std::filesystem::path& file, Labels labels) {
  Listing listing{.catalogue = {.storage = SampleFormat::npz, .location = file.string()}};
  for (const Split split : {Split::train, Split::val, Split::test}) {
    const std::string images = array_name(split, "images");
    if (!npz_has_array(file, images)) continue;
    const std::int32_t count = MedmnistImages(file, split).count();
    if (labels == Labels::required) {
      append_class_names({file, array_name(split, "labels")}, count, listing.class_names);
    }
    for (std::int32_t row = 0; row < count; ++row) {
      listing.catalogue.samples.push_back(
          {.name = fmt::format("{}[{}]", images, row), .split = split, .row = row});
    }
  }
  if (listing.catalogue.samples.empty()) {
    throw InputError(file.string() +
                     ": no images in arrays named train_images, val_images or test_images");
  }
  return listing;
}

}  // namespace fedbench
