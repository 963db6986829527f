#include "datasets/images.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "datasets/fundus.hpp"
#include "datasets/phantom.hpp"
#include "datasets/readers/medmnist.hpp"
#include "datasets/readers/text.hpp"
#include "datasets/shapes.hpp"
#include "kernels/error.hpp"
#include "kernels/sha256.hpp"

namespace fedbench {
namespace {

Raster load_sample(const Catalogue& catalogue, std::int32_t index) try {
  const Sample& sample = catalogue.samples.at(index);
  if (catalogue.storage == SampleFormat::phantom) {
    return draw_phantom(catalogue.phantom_key.with(sample.row), sample.label == 1);
  }
  if (catalogue.storage == SampleFormat::drawn_fundus) return draw_fundus(sample.row);
  if (catalogue.storage == SampleFormat::drawn_shapes) return draw_shape(sample.row);
  return to_raster(read_image(catalogue, index).picture, catalogue.pixel_range);
} catch (const InputError& error) {
  throw InputError(image_problem(catalogue, index, error.what()));
}

}  // namespace

Images decode_images(const Catalogue& catalogue, std::span<const std::int32_t> indices, int size) {
  const std::size_t image_bytes = Raster::blank(size, size, catalogue.channels).pixels.size();
  Images images{.pixels = std::vector<std::uint8_t>(indices.size() * image_bytes),
                .size = size,
                .channels = catalogue.channels};
  for (const std::int32_t index : indices) {
    const Raster image =
        resize_square(with_channels(load_sample(catalogue, index), catalogue.channels), size);
    std::ranges::copy(image.pixels, &images.pixels[images.labels.size() * image_bytes]);
    images.labels.push_back(catalogue.samples[index].label);
  }
  return images;
}

StoredImage read_image(const Catalogue& catalogue, std::int32_t index) {
  const Sample& sample = catalogue.samples[index];
  const auto checked = [&sample](std::string digest) {
    if (sample.digest.empty() || digest == sample.digest) return digest;
    throw InputError(
        "it is not what the run's first scan read: it has been overwritten, or this host has "
        "another "
        "copy");
  };
  if (catalogue.storage == SampleFormat::npz) {
    Raster raster = catalogue.arrays->image(sample.row);
    std::string digest = checked(hash_of_pixels(raster));
    return {{std::move(raster)}, std::move(digest)};
  }
  const std::string file = read_whole_file(catalogue.path_of(index));
  std::string digest = checked(Sha256().add(file).finish());
  return {decode_picture(file), std::move(digest)};
}

std::string image_problem(const Catalogue& catalogue, std::int32_t index,
                          std::string_view problem) {
  return fmt::format("{}{}: {}{}",
                     catalogue.storage == SampleFormat::npz ? catalogue.location + ": " : "",
                     catalogue.path_of(index), problem,
                     catalogue.reader.empty() ? "" : fmt::format(" ({})", catalogue.reader));
}

std::string hash_of_pixels(const Raster& raster) {
  return Sha256()
      .add(fmt::format("{} {}\n", raster.height, raster.width))
      .add(std::as_bytes(std::span(raster.pixels)))
      .finish();
}

}  // namespace fedbench
