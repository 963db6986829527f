#include "datasets/images.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "datasets/image/raster.hpp"
#include "datasets/sample_loader.hpp"
#include "kernels/error.hpp"

namespace fedbench {
namespace {

/// The positions in `indices`, in the order that SampleLoader needs.
std::vector<std::size_t> loading_order(std::span<const std::int32_t> indices) {
  std::vector<std::size_t> order(indices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t position) { return indices[position]; });
  return order;
}

}  // namespace

Images decode_images(const Catalogue& catalogue, std::span<const std::int32_t> indices, int size) {
  const std::size_t image_bytes = Raster::blank(size, size, catalogue.channels).pixels.size();
  Images images{.pixels = std::vector<std::uint8_t>(indices.size() * image_bytes),
                .labels = std::vector<std::int32_t>(indices.size()),
                .size = size,
                .channels = catalogue.channels};
  SampleLoader loader(catalogue);
  for (const std::size_t position : loading_order(indices)) {
    const Raster image =
        resize_square(with_channels(loader.load(indices[position]), catalogue.channels), size);
    std::ranges::copy(image.pixels, &images.pixels[position * image_bytes]);
    images.labels[position] = catalogue.samples[indices[position]].label;
  }
  return images;
}

std::vector<std::string> find_unreadable(const Catalogue& catalogue,
                                         std::span<const std::int32_t> indices) {
  std::vector<std::string> problems;
  // Scanning an npz has already read every pixel and checked the CRCs.
  if (catalogue.storage != SampleFormat::files) return problems;
  SampleLoader loader(catalogue);
  for (const std::int32_t index : indices) {
    try {
      loader.load(index);
    } catch (const InputError& error) {
      problems.emplace_back(error.what());
    }
  }
  return problems;
}

void refuse_unreadable(std::span<const std::string> problems) {
  constexpr std::size_t most_listed = 20;
  if (problems.empty()) return;
  std::string message =
      fmt::format("{} image{} cannot be read:", problems.size(), problems.size() == 1 ? "" : "s");
  for (const std::string& problem : problems.first(std::min(problems.size(), most_listed))) {
    message += "\n  " + problem;
  }
  if (problems.size() > most_listed) {
    message += fmt::format("\n  and {} more", problems.size() - most_listed);
  }
  throw InputError(message);
}

}  // namespace fedbench
