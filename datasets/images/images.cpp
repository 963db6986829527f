#include "datasets/images/images.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "core/text.hpp"
#include "datasets/images/image_arrays.hpp"
#include "datasets/synthetic/fundus.hpp"
#include "datasets/synthetic/phantom.hpp"
#include "datasets/synthetic/shapes.hpp"

namespace fedbench {
namespace {

Raster load_sample(const DatasetIndex& dataset, std::int32_t index) try {
  const Sample& sample = dataset.samples.at(index);
  if (dataset.storage == SampleFormat::phantom) {
    return draw_phantom(dataset.phantom_key.with(sample.row), sample.label == 1);
  }
  if (dataset.storage == SampleFormat::drawn_fundus) return draw_fundus(sample.row);
  if (dataset.storage == SampleFormat::drawn_shapes) return draw_shape(sample.row);
  return to_raster(read_image(dataset, index).picture, dataset.pixel_range);
} catch (const InputError& error) {
  throw InputError(image_problem(dataset, index, error.what()));
}

}  // namespace

Images decode_images(const DatasetIndex& dataset, std::span<const std::int32_t> indices, int size) {
  const std::size_t image_bytes = Raster::blank(size, size, dataset.channels).pixels.size();
  Images images{.pixels = std::vector<std::uint8_t>(indices.size() * image_bytes),
                .size = size,
                .channels = dataset.channels};
  for (const std::int32_t index : indices) {
    const Raster image =
        resize_square(with_channels(load_sample(dataset, index), dataset.channels), size);
    std::ranges::copy(image.pixels, &images.pixels[images.labels.size() * image_bytes]);
    images.labels.push_back(dataset.samples[index].label);
  }
  return images;
}

StoredImage read_image(const DatasetIndex& dataset, std::int32_t index) {
  const Sample& sample = dataset.samples[index];
  const auto checked = [&sample](std::string digest) {
    if (sample.digest.empty() || digest == sample.digest) return digest;
    throw InputError(
        "it is not what the run's first scan read: it has been overwritten, or this host has "
        "another "
        "copy");
  };
  if (dataset.in_arrays()) {
    Raster raster = dataset.arrays->image(sample.row);
    std::string digest = checked(hash_of_pixels(raster));
    return {{std::move(raster)}, std::move(digest)};
  }
  const std::string file = read_whole_file(dataset.path_of(index));
  std::string digest = checked(Sha256().add(file).finish());
  return {decode_picture(file), std::move(digest)};
}

std::string image_problem(const DatasetIndex& dataset, std::int32_t index,
                          std::string_view problem) {
  return fmt::format("{}{}: {}{}", dataset.in_arrays() ? dataset.location + ": " : "",
                     dataset.path_of(index), problem,
                     dataset.reader.empty() ? "" : fmt::format(" ({})", dataset.reader));
}

std::string hash_of_pixels(const Raster& raster) {
  return Sha256()
      .add(fmt::format("{} {}\n", raster.height, raster.width))
      .add(std::as_bytes(std::span(raster.pixels)))
      .finish();
}

}  // namespace fedbench
