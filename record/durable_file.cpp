#include "record/durable_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

namespace fedbench {
namespace {

/// Sets errno if it fails.
bool write_new(const std::string& path, std::span<const std::string_view> pieces) {
  std::FILE* file = std::fopen(path.c_str(), "wx");
  if (file == nullptr) return false;
  const auto write = [file](std::string_view piece) {
    return piece.empty() || std::fwrite(piece.data(), 1, piece.size(), file) == piece.size();
  };
  const bool written =
      std::ranges::all_of(pieces, write) && std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  return std::fclose(file) == 0 && written;
}

/// Makes a rename durable, on the file systems that can sync a folder.
void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

void replace_durably(const std::filesystem::path& file, std::span<const std::string_view> pieces) {
  const std::string partial = fmt::format("{}.{:08x}.part", file.string(), std::random_device()());
  if (!write_new(partial, pieces) || std::rename(partial.c_str(), file.c_str()) != 0) {
    const int error = errno;
    unlink(partial.c_str());
    throw std::system_error(error, std::generic_category(), "cannot write " + file.string());
  }
  sync_folder(std::filesystem::absolute(file).parent_path());
}

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::rename(from, to);
  sync_folder(std::filesystem::absolute(to).parent_path());
}

std::filesystem::path target_of_partial(const std::filesystem::path& path) {
  const std::string tag = path.stem().extension();
  const bool ours = path.extension() == ".part" && tag.size() == 9 &&
                    tag.find_first_not_of("0123456789abcdef", 1) == std::string::npos;
  return ours ? path.parent_path() / path.stem().stem() : std::filesystem::path();
}

}  // namespace fedbench
