#include "datasets/images/image_arrays.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace fedbench {

OpenFile inflate_images(const std::filesystem::path& scratch, std::int64_t count, Raster blank,
                        const std::function<void(std::span<std::uint8_t>)>& read,
                        const std::function<InputError(std::string_view)>& error) {
  const auto require = [&](bool holds) {
    if (holds) return;
    throw error(
        fmt::format("cannot inflate it in \"{}\": {}; --scratch or TMPDIR names another folder",
                    scratch.string(), std::strerror(errno)));
  };
  std::string name = scratch / "fedbench-XXXXXX";
  const int descriptor = mkstemp(name.data());
  require(descriptor >= 0 && unlink(name.c_str()) == 0);
  OpenFile file(fdopen(descriptor, "w+"), std::fclose);
  for (std::int64_t row = 0; row < count; ++row) {
    read(blank.pixels);
    require(std::fwrite(blank.pixels.data(), blank.pixels.size(), 1, file.get()) == 1);
  }
  require(std::fflush(file.get()) == 0);
  return file;
}

void read_pixels_at(const OpenFile& file, std::uint64_t offset, std::span<std::uint8_t> pixels) {
  if (pread(fileno(file.get()), pixels.data(), pixels.size(), static_cast<off_t>(offset)) !=
      std::ssize(pixels)) {
    throw InputError("its pixels can no longer be read");
  }
}

}  // namespace fedbench
