#include "datasets/download/fetch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/file.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "datasets/download/heart_table.hpp"
#include "datasets/download/new_file.hpp"
#include "datasets/download/transfer.hpp"
#include "datasets/download/unpack.hpp"
#include "models/weights.hpp"

namespace fedbench {
namespace {

/// A temporary folder for one fetch, on the cache's file system. The constructor waits for any
/// other fetch of that name. Only the partial download outlasts it, so that a fetch can resume.
class Workplace {
 public:
  explicit Workplace(const std::string& name) {
    const std::filesystem::path shared = cache_folder() / "unfinished" / name;
    std::error_code ignored;
    std::filesystem::create_directories(shared.parent_path(), ignored);
    lock_.reset(std::fopen((shared.string() + ".lock").c_str(), "a"));
    // If flock fails, the folder's files may be another process's, so they are left alone.
    const bool alone = lock_ && flock(fileno(lock_.get()), LOCK_EX) == 0;
    if (alone) std::filesystem::remove_all(shared);
    std::filesystem::create_directory(shared, ignored);
    folder_ = shared / "XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) {
      throw InputError("cannot write in {}: {}; name another folder with FEDBENCH_CACHE",
                       cache_folder().string(), std::strerror(errno));
    }
    part_ = (alone ? shared.string() : folder_ + '/') + ".part";
  }
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;
  ~Workplace() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
    if (std::filesystem::is_empty(part_, ignored)) std::filesystem::remove(part_, ignored);
  }

  [[nodiscard]] std::filesystem::path folder() const { return folder_; }
  /// The file that holds the bytes downloaded so far.
  [[nodiscard]] const std::filesystem::path& part() const { return part_; }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_{nullptr, std::fclose};
  std::string folder_;
  std::filesystem::path part_;
};

void read_in_pieces(const std::filesystem::path& file,
                    const std::function<void(std::string_view)>& take) {
  std::ifstream input(file, std::ios::binary);
  std::vector<char> block(std::size_t{1} << 20);
  while (input.read(block.data(), std::ssize(block)).gcount() > 0) {
    take({block.data(), static_cast<std::size_t>(input.gcount())});
  }
  if (!input.eof()) {
    throw InputError("cannot read {}: {}", file.string(), std::strerror(errno));
  }
}

std::string hash_of_content(const std::filesystem::path& path) {
  Sha256 hash;
  if (!std::filesystem::is_directory(path)) {
    read_in_pieces(path, [&hash](std::string_view piece) { hash.add(piece); });
    return hash.finish();
  }
  const std::filesystem::directory_iterator entries(path);
  for (const auto& entry : std::set<std::filesystem::path>(begin(entries), end(entries))) {
    const std::string name = entry.filename();
    if (!name.starts_with('.')) hash.add(name).add(hash_of_content(entry));
  }
  return hash.finish();
}

std::string md5_of_file(const std::filesystem::path& file) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const auto require = [](int status) {
    if (status != 1) throw Error("OpenSSL refuses MD5, as under FIPS: download the data by hand");
  };
  require(EVP_DigestInit_ex(hash.get(), EVP_md5(), nullptr));
  read_in_pieces(file, [&](std::string_view piece) {
    require(EVP_DigestUpdate(hash.get(), piece.data(), piece.size()));
  });
  std::array<unsigned char, 16> digest{};
  require(EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr));
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

/// Whether the pinned hash is the target's, and not that of what the target is made from.
bool pins_target(const Download& download) {
  return download.packing == Packing::plain || download.packing == Packing::zip_member;
}

/// Where the hash of any other target is kept.
std::filesystem::path hash_file_of(const Download& download) {
  return cache_folder() / (download.target + ".sha256");
}

void check_content(const Download& download, const std::filesystem::path& file) {
  if (!download.md5.empty()) {
    if (const std::string md5 = md5_of_file(file); md5 != download.md5) {
      throw CheckFailed("the MD5 of {} is {}, not {}", file.filename().string(), md5, download.md5);
    }
  } else if (download.sha256.empty()) {
    constexpr int kImageNetClasses = 1000;
    try {
      read_weights(build_model({download.name, kImageNetClasses}), file);
    } catch (const InputError& error) {
      throw CheckFailed("it is not ImageNet's {}: {}", download.name, error.what());
    }
  } else if (const std::string sha256 = hash_of_content(file); sha256 != download.sha256) {
    throw CheckFailed("the SHA-256 of {} is {}, not {}", file.filename().string(), sha256,
                      download.sha256);
  }
}

/// Checks the download `file`, unpacks it beside itself if it is an archive, and returns the
/// result.
std::filesystem::path checked_content(const Download& download, const std::filesystem::path& file) {
  std::filesystem::path unpacked = file.parent_path() / download.target;
  if (download.packing == Packing::zip_member) {
    unpack_one(file, unpacked, 2 * download.bytes);
    check_content(download, unpacked);
    return unpacked;
  }
  check_content(download, file);
  if (download.packing == Packing::plain) return file;
  (download.packing == Packing::whole_zip ? unpack_all : unpack_tar_flat)(file, unpacked,
                                                                          2 * download.bytes);
  return unpacked;
}

std::string address_of(const Download& download, const std::string& mirror) {
  if (mirror.empty()) return download.address;
  return fmt::format("{}{}{}", mirror, mirror.ends_with('/') ? "" : "/", download.file);
}

/// Downloads the rest of workplace.part(), and returns the checked file or folder made from it.
std::filesystem::path receive(const Download& download, const std::string& mirror,
                              const Workplace& workplace,
                              const std::function<void(std::size_t)>& received) {
  const bool resumes = std::filesystem::exists(workplace.part());
  try {
    const bool by_hand = std::filesystem::exists(place_for_copy(download));
    if (by_hand) std::filesystem::remove(workplace.part());
    std::uint64_t allowance = 2 * download.bytes;
    NewFile file(workplace.part(), allowance, "a");
    const auto take = [&](std::string_view piece) {
      file.write(piece);
      received(piece.size());
    };
    const char* token = mirror.empty() && download.is_weights() ? std::getenv("HF_TOKEN") : nullptr;
    by_hand ? read_in_pieces(place_for_copy(download), take)
            : transfer(address_of(download, mirror), token == nullptr ? "" : token,
                       std::filesystem::file_size(workplace.part()), take);
    file.finish();
    const std::filesystem::path whole = workplace.folder() / download.file;
    std::filesystem::rename(workplace.part(), whole);
    return checked_content(download, whole);
  } catch (const CheckFailed& error) {
    std::filesystem::remove(workplace.part());
    throw CheckFailed("{} is not the expected file, and was not used: {}{}",
                      source_of(download, mirror), error.what(),
                      resumes ? ". An earlier fetch gave its start, which is now removed: "
                                "try again"
                              : "");
  }
}

/// Downloads all the parts, and returns the folder or the table that they make.
std::filesystem::path receive_parts(const Download& download, const std::string& mirror,
                                    const Workplace& workplace,
                                    const std::function<void(std::size_t)>& received) {
  std::filesystem::path folder = workplace.folder() / "parts";
  std::filesystem::create_directory(folder);
  for (const Download& part : download.parts) {
    const Workplace own(download.name + '.' + part.file);
    std::filesystem::rename(receive(part, mirror, own, received), folder / part.file);
  }
  if (download.packing == Packing::folder) return folder;
  std::filesystem::path table = workplace.folder() / download.target;
  std::uint64_t allowance = 2 * download.bytes;
  NewFile file(table, allowance);
  file.write(heart_table(folder));
  file.finish();
  return table;
}

}  // namespace

std::filesystem::path place_for_copy(const Download& download) {
  return cache_folder() / "incoming" / download.file;
}

std::string source_of(const Download& download, const std::string& mirror) {
  if (std::filesystem::exists(place_for_copy(download))) return place_for_copy(download);
  return without_passwords(address_of(download, mirror));
}

Cached check_cache(const Download& download) try {
  const std::filesystem::path target = cache_folder() / download.target;
  if (!std::filesystem::exists(target)) return Cached::absent;
  if (pins_target(download)) {
    check_content(download, target);
    return Cached::whole;
  }
  std::string unpacked;
  if (!(std::ifstream(hash_file_of(download)) >> unpacked)) return Cached::unchecked;
  return unpacked == hash_of_content(target) ? Cached::whole : Cached::changed;
} catch (const CheckFailed&) {
  return Cached::changed;
}

void fetch(const Download& download, const std::string& mirror,
           const std::function<void(std::size_t)>& received) {
  const Workplace workplace(download.name);
  const Cached cached = check_cache(download);
  if (cached == Cached::whole || cached == Cached::unchecked) return;
  const std::filesystem::path target = cache_folder() / download.target;
  if (cached == Cached::changed) {
    std::string aside = target.string() + ".changed";
    while (std::filesystem::exists(aside)) aside += '~';
    std::filesystem::rename(target, aside);
  }
  std::filesystem::create_directories(place_for_copy(download.files().front()).parent_path());
  const std::filesystem::path content =
      (download.parts.empty() ? receive : receive_parts)(download, mirror, workplace, received);
  if (!pins_target(download))
    std::ofstream(hash_file_of(download)) << hash_of_content(content) << '\n';
  std::filesystem::create_directories(target.parent_path());
  std::filesystem::rename(content, target);
}

}  // namespace fedbench
