// A file that is read from front to back, and inflated if it is gzip's.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/error.hpp"

struct gzFile_s;

namespace fedbench {

/// Its errors are InputErrors that name the file.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& file);

  [[nodiscard]] bool compressed() const;
  /// The most bytes that a file of its size can give.
  [[nodiscard]] std::uint64_t most_bytes() const;
  /// Reads the next bytes, of which there must be so many.
  void read(std::span<std::uint8_t> bytes);
  /// Requires that no byte is left, which also checks gzip's CRC.
  void finish();

  [[nodiscard]] InputError error(std::string_view problem) const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace fedbench
