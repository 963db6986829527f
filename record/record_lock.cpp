#include "record/record_lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <random>
#include <system_error>
#include <utility>

#include "core/error.hpp"

namespace fedbench {
namespace {

constexpr std::chrono::seconds kBeat{1};
constexpr int kBeatsOfSilence = 10;

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace

RecordLock::RecordLock(const std::filesystem::path& folder, std::string record)
    : file_(folder / "lock"),
      record_(std::move(record)),
      host_(host_name() + ' '),
      holder_(fmt::format("{}{:08x} ", host_, std::random_device()())),
      descriptor_(open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());
  // Any other error means a file system without locks.
  const bool has_flock = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  const bool taken = !has_flock && errno == EWOULDBLOCK;
  struct stat opened{};
  if (taken || has_living_holder(has_flock) || fstat(descriptor_, &opened) != 0 ||
      opened.st_nlink == 0) {
    close(descriptor_);
    throw InputError("another run is writing " + record_);
  }
  sign(0);
  if (!held()) {
    close(descriptor_);
    throw InputError("cannot write {}: is the disk full, or has another run taken it?",
                     file_.string());
  }
  heart_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    for (unsigned beat = 1;
         !never.wait_for(lock, stop, kBeat, [&stop] { return stop.stop_requested(); }); ++beat) {
      if (held()) sign(beat);
    }
  });
}

RecordLock::~RecordLock() {
  heart_ = {};
  if (held()) unlink(file_.c_str());
  close(descriptor_);
  rmdir(file_.parent_path().c_str());
}

/// Opens the file anew each time, which makes a network file system ask its server.
std::string RecordLock::content() const {
  std::string line;
  std::getline(std::ifstream(file_), line);
  return line;
}

/// Watches for the holder's heartbeat. It compares no clocks, since two nodes' may differ.
bool RecordLock::has_living_holder(bool has_flock) const {
  const std::string first = content();
  if (first.empty() || (has_flock && first.starts_with(host_))) return false;
  for (int beat = 0; beat < kBeatsOfSilence; ++beat) {
    std::this_thread::sleep_for(kBeat);
    if (content() != first) return true;
  }
  return false;
}

void RecordLock::sign(unsigned beat) const {
  const std::string line = fmt::format("{}{:010}\n", holder_, beat);
  if (pwrite(descriptor_, line.data(), line.size(), 0) > 0) fdatasync(descriptor_);
}

bool RecordLock::held() const { return content().starts_with(holder_); }

void RecordLock::require_held() const {
  if (!held()) throw InputError("another run has taken over " + record_);
}

}  // namespace fedbench
