// The safetensors format: the length of a JSON header as 8 little-endian bytes, the header, and the
// tensors' bytes end to end.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace fedbench {

struct NamedTensor {
  std::string name;
  std::vector<std::int64_t> shape;
  std::span<const float> values;  ///< Row-major.
};

/// The bytes of a file of F32 tensors, whose names must differ. Equal arguments give equal bytes.
std::string write_safetensors(std::span<const NamedTensor> tensors,
                              const std::map<std::string, std::string>& metadata = {});

/// Reads tensors one at a time. Every fault in the file is an InputError that names it, and no size
/// in the header is allocated before it is checked against the file.
class SafetensorsFile {
 public:
  struct Entry {
    std::string type;  ///< Such as "F32".
    std::vector<std::int64_t> shape;
    std::uint64_t begin = 0;  ///< An offset into the bytes after the header.
    std::uint64_t end = 0;
  };

  explicit SafetensorsFile(std::filesystem::path path);

  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const { return metadata_; }
  /// An F32, F16, BF16 or F64 tensor, row-major.
  std::vector<float> read(const std::string& name);

  /// The first bytes of a tensor of any type, as they are stored.
  void read_bytes(const Entry& entry, std::span<std::byte> bytes) {
    stream_.seekg(static_cast<std::streamoff>(data_start_ + entry.begin));
    if (!stream_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
      refuse("cannot be read");
    }
  }

  /// Throws an InputError: the file's name, then `problem`.
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  void parse_header(const std::string& header);
  void check_layout(std::uint64_t data_bytes) const;
  template <class T>
  std::vector<T> read_values(std::uint64_t position, std::uint64_t bytes);

  std::filesystem::path path_;
  std::ifstream stream_;
  std::uint64_t data_start_ = 0;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> metadata_;
};

/// All of a file that comes before its tensors' bytes.
std::string safetensors_header(const std::map<std::string, SafetensorsFile::Entry>& entries,
                               const std::map<std::string, std::string>& metadata = {});

}  // namespace fedbench
