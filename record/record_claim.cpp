#include "record/record_claim.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "kernels/error.hpp"
#include "record/durable_file.hpp"
#include "record/weight_store.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_place(const fs::path& file, const std::error_code& error) {
  throw InputError(fmt::format("cannot write the record {}: {}; choose another place with --out",
                               file.string(), error.message()));
}

/// False if the weights' folder was there already.
bool make_folders(const fs::path& file) {
  std::error_code error;
  const bool made = fs::create_directories(WeightStore(file).folder(), error);
  if (error) refuse_place(file, error);
  return made;
}

}  // namespace

RecordClaim::RecordClaim(const fs::path& file, bool force) : folder_(WeightStore(file).folder()) {
  std::error_code ignored;
  const fs::file_status status = fs::status(file, ignored);
  if (!file.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw InputError(fmt::format(
        "--out needs the name of a file, such as run.h5, and {} is not one", file.string()));
  }
  lock(file);
  // Asked only under the lock, since its last holder may have written the file just now.
  replaces_ = fs::exists(file, ignored);
  if (replaces_ && !force) {
    release();
    throw InputError(fmt::format(
        "{} exists: give --resume to go on with it, --force to replace it, or another --out",
        file.string()));
  }
  const fs::path parent = folder_.has_parent_path() ? folder_.parent_path() : ".";
  if (access(parent.c_str(), W_OK) != 0) {
    const int error = errno;
    release();
    refuse_place(file, {error, std::generic_category()});
  }
  // What a run left that was killed while it wrote the record.
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    if (target_of_partial(entry.path()).filename() == file.filename()) fs::remove(entry, ignored);
  }
}

RecordClaim::~RecordClaim() { release(); }

void RecordClaim::lock(const fs::path& file) {
  make_folders(file);
  const fs::path lock_file = folder_ / "lock";
  lock_ = open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) refuse_place(file, {errno, std::generic_category()});
  // Any other error means a file system without locks, which is no reason to stop a run.
  locked_ = flock(lock_, LOCK_EX | LOCK_NB) == 0;
  const bool held = !locked_ && errno == EWOULDBLOCK;
  struct stat opened{};
  const bool removed_meanwhile = fstat(lock_, &opened) != 0 || opened.st_nlink == 0;
  if (held || removed_meanwhile) {
    close(lock_);
    throw InputError(fmt::format("another run is writing {}", file.string()));
  }
}

void RecordClaim::release() const {
  unlink((folder_ / "lock").c_str());
  close(lock_);
  rmdir(folder_.c_str());
}

fs::path reserve_record_name(const fs::path& folder, std::string_view stem) {
  for (int copy = 1;; ++copy) {
    fs::path file =
        folder / (copy == 1 ? fmt::format("{}.h5", stem) : fmt::format("{}-{}.h5", stem, copy));
    std::error_code ignored;
    if (!fs::exists(file, ignored) && make_folders(file)) return file;
  }
}

}  // namespace fedbench
