#include "datasets/download/fetch.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <vector>

#include "datasets/download/new_file.hpp"
#include "datasets/download/transfer.hpp"
#include "datasets/download/unpack.hpp"
#include "kernels/error.hpp"
#include "models/safetensors.hpp"

namespace fedbench {
namespace {

/// A folder for one fetch's unfinished files, on the cache's file system. It waits for any other
/// fetch of that name, and clears what a killed one left.
class Workplace {
 public:
  explicit Workplace(const std::string& name) {
    const std::filesystem::path shared = cache_folder() / "unfinished" / name;
    std::error_code ignored;
    std::filesystem::create_directories(shared.parent_path(), ignored);
    lock_.reset(std::fopen((shared.string() + ".lock").c_str(), "a"));
    // Without flock, what is there may be another process's.
    if (lock_ && flock(fileno(lock_.get()), LOCK_EX) == 0) std::filesystem::remove_all(shared);
    std::filesystem::create_directory(shared, ignored);
    folder_ = shared / "XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) {
      throw InputError(
          fmt::format("cannot write in {}: {}; name another folder with FEDBENCH_CACHE",
                      cache_folder().string(), std::strerror(errno)));
    }
  }
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;
  ~Workplace() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] std::filesystem::path folder() const { return folder_; }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_{nullptr, std::fclose};
  std::string folder_;
};

void read_in_pieces(const std::filesystem::path& file,
                    const std::function<void(std::string_view)>& take) {
  std::ifstream input(file, std::ios::binary);
  std::vector<char> block(std::size_t{1} << 20);
  while (input.read(block.data(), std::ssize(block)).gcount() > 0) {
    take({block.data(), static_cast<std::size_t>(input.gcount())});
  }
  if (!input.eof()) {
    throw InputError(fmt::format("cannot read {}: {}", file.string(), std::strerror(errno)));
  }
}

void check_content(const Download& download, const std::filesystem::path& file,
                   const std::string& sha256) {
  if (download.sha256.empty()) {
    try {
      const SafetensorsFile checked(file);
    } catch (const InputError&) {
      throw CheckFailed("it is not a whole safetensors file");
    }
  } else if (sha256 != download.sha256) {
    throw CheckFailed(fmt::format("the SHA-256 of {} is {}, not {}", file.filename().string(),
                                  sha256, download.sha256));
  }
}

/// The checked file or folder that `file`, whose hash this is, becomes beside itself.
std::filesystem::path checked_content(const Download& download, const std::filesystem::path& file,
                                      const std::string& sha256) {
  std::filesystem::path unpacked = file.parent_path() / download.target;
  if (download.packing == Packing::zip_member) {
    check_content(download, unpacked, unpack_one(file, unpacked, 2 * download.bytes));
    return unpacked;
  }
  check_content(download, file, sha256);
  if (download.packing == Packing::plain) return file;
  unpack_all(file, unpacked, 2 * download.bytes);
  return unpacked;
}

}  // namespace

std::filesystem::path place_for_copy(const Download& download) {
  return cache_folder() / "incoming" / download.file;
}

std::string source_of(const Download& download, const std::string& mirror) {
  if (std::filesystem::exists(place_for_copy(download))) return place_for_copy(download);
  if (mirror.empty()) return download.address;
  return fmt::format("{}{}{}", mirror, mirror.ends_with('/') ? "" : "/", download.file);
}

void fetch(const Download& download, const std::string& mirror,
           const std::function<void(std::size_t)>& received) {
  const Workplace workplace(download.name);
  const std::filesystem::path target = cache_folder() / download.target;
  if (std::filesystem::exists(target)) return;
  std::filesystem::create_directories(place_for_copy(download).parent_path());
  const std::string source = source_of(download, mirror);
  const std::filesystem::path path = workplace.folder() / download.file;
  std::uint64_t allowance = 2 * download.bytes;
  NewFile file(path, allowance);
  const auto take = [&](std::string_view piece) {
    file.write(piece);
    received(piece.size());
  };
  try {
    source == place_for_copy(download) ? read_in_pieces(source, take) : transfer(source, take);
    const std::filesystem::path content = checked_content(download, path, file.finish());
    std::filesystem::create_directories(target.parent_path());
    std::filesystem::rename(content, target);
  } catch (const CheckFailed& error) {
    throw CheckFailed(
        fmt::format("{} is not the expected file, and was not used: {}", source, error.what()));
  }
}

}  // namespace fedbench
