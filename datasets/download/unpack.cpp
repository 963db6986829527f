#include "datasets/download/unpack.hpp"

#include <zip.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <vector>

#include "core/error.hpp"
#include "datasets/download/new_file.hpp"
#include "datasets/gzip_file.hpp"

namespace fedbench {
namespace {

class ZipUnpacker {
 public:
  ZipUnpacker(const std::filesystem::path& archive, std::uint64_t most_bytes)
      : archive_(zip_open(archive.c_str(), ZIP_RDONLY, nullptr), zip_discard),
        allowance_(most_bytes) {
    if (!archive_) throw CheckFailed("it is not a whole zip archive");
  }

  [[nodiscard]] zip_t* archive() const { return archive_.get(); }

  void unpack(zip_int64_t index, const std::filesystem::path& path) {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
        zip_fopen_index(archive(), index, 0), zip_fclose);
    if (!member) throw CheckFailed(zip_strerror(archive()));
    NewFile file(path, allowance_);
    while (const zip_int64_t count = zip_fread(member.get(), block_.data(), block_.size())) {
      if (count < 0) throw CheckFailed(zip_file_strerror(member.get()));
      file.write({block_.data(), static_cast<std::size_t>(count)});
    }
    file.finish();
  }

 private:
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
  std::uint64_t allowance_;
  std::vector<char> block_ = std::vector<char>(std::size_t{1} << 20);
};

}  // namespace

void unpack_all(const std::filesystem::path& archive, const std::filesystem::path& folder,
                std::uint64_t most_bytes) {
  ZipUnpacker zip(archive, most_bytes);
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip.archive(), 0); ++index) {
    const char* name = zip_get_name(zip.archive(), index, 0);
    if (name == nullptr) throw CheckFailed(zip_strerror(zip.archive()));
    const std::filesystem::path path = name;
    if (path.is_absolute() || std::find(path.begin(), path.end(), "..") != path.end()) {
      throw CheckFailed("its member {} would lie outside the folder", name);
    }
    if (path.has_filename()) zip.unpack(index, folder / path);
  }
}

void unpack_one(const std::filesystem::path& archive, const std::filesystem::path& file,
                std::uint64_t most_bytes) {
  ZipUnpacker zip(archive, most_bytes);
  const zip_int64_t index = zip_name_locate(zip.archive(), file.filename().c_str(), ZIP_FL_NODIR);
  if (index < 0) throw CheckFailed("it has no member {}", file.filename().string());
  zip.unpack(index, file);
}

// A member is a header block, with its name at 0, its octal size at 124 and its type at 156, and
// then its bytes in whole blocks. A block of zeros ends the archive.
void unpack_tar_flat(const std::filesystem::path& archive, const std::filesystem::path& folder,
                     std::uint64_t most_bytes) try {
  GzipFile tar(archive);
  std::array<std::uint8_t, 512> bytes{};
  const std::string_view block(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (tar.read(bytes); block.front() != '\0'; tar.read(bytes)) {
    const std::filesystem::path name =
        block.substr(0, std::min<std::size_t>(block.find('\0'), 100));
    std::uint64_t left = 0;
    if (std::from_chars(&block[124], &block[136], left, 8).ec != std::errc()) {
      throw CheckFailed("it is not a tar archive");
    }
    std::optional<NewFile> file;
    if (block[156] == '0' || block[156] == '\0') file.emplace(folder / name.filename(), most_bytes);
    for (std::uint64_t taken = 0; left > 0; left -= taken) {
      tar.read(bytes);
      taken = std::min<std::uint64_t>(left, bytes.size());
      if (file) file->write(block.substr(0, taken));
    }
    if (file) file->finish();
  }
} catch (const InputError& error) {
  throw CheckFailed(error.what());
}

}  // namespace fedbench
