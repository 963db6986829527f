// Images that lie one after another in a few large files.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "core/error.hpp"
#include "datasets/images/formats/raster.hpp"

namespace fedbench {

inline constexpr std::int64_t kMaxArrayImages = 2'000'000;

/// The images of all splits, numbered consecutively. Any thread may read them. Throws InputError.
class ImageArrays {
 public:
  virtual ~ImageArrays() = default;
  [[nodiscard]] virtual Raster image(std::int32_t row) const = 0;
};

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// A compressed array cannot seek, so it is inflated once, to a file with no name in `scratch`.
/// `read` gives each of `count` images in turn, and `error` names the array.
OpenFile inflate_images(const std::filesystem::path& scratch, std::int64_t count, Raster blank,
                        const std::function<void(std::span<std::uint8_t>)>& read,
                        const std::function<InputError(std::string_view)>& error);

/// Any thread may call it. Throws InputError if the file ends too soon.
void read_pixels_at(const OpenFile& file, std::uint64_t offset, std::span<std::uint8_t> pixels);

}  // namespace fedbench
