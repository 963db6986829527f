// NumPy arrays in a zip archive, read from front to back so that none need fit in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

struct zip;
struct zip_file;

namespace fedbench {

bool npz_has_array(const std::filesystem::path& file, std::string_view name);

/// An array of whole numbers, in C order, whose shape agrees with a size that the archive can hold.
class NpzArray {
 public:
  NpzArray(const std::filesystem::path& file, std::string_view name);

  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  /// NumPy's code, less the byte order: "u1", "i8".
  [[nodiscard]] const std::string& type() const { return type_; }

  /// Reads the next bytes. Reading the last one checks the archive's CRC.
  void read(std::span<std::uint8_t> bytes);
  std::int64_t read_integer();
  [[nodiscard]] bool compressed() const { return compressed_; }
  /// Reads the values' bytes from `offset` on, with no CRC check. The array must be uncompressed.
  void read_at(std::uint64_t offset, std::span<std::uint8_t> bytes);

  /// An error that names the file and the array.
  [[nodiscard]] InputError error(std::string_view problem) const;

 private:
  std::string read_header();
  void parse_header(std::string_view header);
  [[nodiscard]] std::size_t item_bytes() const { return type_[1] - '0'; }

  std::string where_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::unique_ptr<zip_file, int (*)(zip_file*)> entry_;
  std::uint64_t unread_ = 0;
  std::uint64_t header_bytes_ = 0;
  bool compressed_ = true;
  std::string type_;
  std::vector<std::int64_t> shape_;
};

}  // namespace fedbench
