#include "datasets/gzip_file.hpp"

#include <zlib.h>

#include <cerrno>
#include <cstring>

namespace fedbench {

GzipFile::GzipFile(const std::filesystem::path& file)
    : path_(file), file_(gzopen(file.c_str(), "rb"), gzclose) {
  if (!file_) throw error(std::strerror(errno));
}

bool GzipFile::compressed() const { return gzdirect(file_.get()) == 0; }

std::uint64_t GzipFile::most_bytes() const {
  constexpr std::uint64_t kBestRatio = 1032;  // Deflate spends at least two bits on 258 bytes.
  return std::filesystem::file_size(path_) * (compressed() ? kBestRatio : 1);
}

void GzipFile::read(std::span<std::uint8_t> bytes) {
  if (gzfread(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    throw error("it is cut short or damaged");
  }
}

void GzipFile::finish() {
  std::uint8_t beyond = 0;
  if (gzread(file_.get(), &beyond, 1) > 0) throw error("it is longer than its header says");
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code != Z_OK) throw error("it is cut short or damaged");
}

InputError GzipFile::error(std::string_view problem) const {
  return {"{}: {}", path_.string(), problem};
}

}  // namespace fedbench
