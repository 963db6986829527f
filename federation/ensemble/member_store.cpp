#include "federation/ensemble/member_store.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "core/sha256.hpp"

namespace fedbench {
namespace {

[[noreturn]] void fail(std::string_view action, const std::filesystem::path& scratch) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {} (see --scratch)", action, scratch.string()));
}

/// Calls pread or pwrite until all the bytes have moved. Sets errno if it fails.
template <class Call, class Byte>
bool transfer(Call call, int file, std::span<Byte> bytes, std::size_t offset) {
  while (!bytes.empty()) {
    const ssize_t moved = call(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (moved == 0) errno = EIO;
    if (moved <= 0) return false;
    bytes = bytes.subspan(moved);
    offset += moved;
  }
  return true;
}

}  // namespace

MemberId member_id(std::string_view architecture, std::span<const float> weights) {
  return Sha256().add(architecture).add("\n").add(std::as_bytes(weights)).finish();
}

MemberStore::MemberStore(std::size_t budget_bytes, std::filesystem::path scratch)
    : budget_bytes_(budget_bytes), scratch_(std::move(scratch)) {}

MemberStore::~MemberStore() {
  if (file_ >= 0) close(file_);
}

std::size_t MemberStore::find_room(std::size_t bytes) {
  if (file_ < 0) {
    std::string name = scratch_ / "fedbench-members-XXXXXX";
    file_ = mkstemp(name.data());
    if (file_ < 0) fail("spill a model to", scratch_);
    unlink(name.c_str());
  }
  if (const auto gap = gaps_.extract(bytes)) return gap.mapped();
  return std::exchange(file_bytes_, file_bytes_ + bytes);
}

void MemberStore::put(const MemberId& id, std::vector<float> weights) {
  const auto shared = std::make_shared<const std::vector<float>>(std::move(weights));
  const std::span bytes = std::as_bytes(std::span(*shared));
  std::unique_lock lock(mutex_);
  if (!entries_.try_emplace(id, Entry{shared, shared->size()}).second) return;
  if (resident_bytes_ + bytes.size() <= budget_bytes_) {
    resident_bytes_ += bytes.size();
    return;
  }
  const std::size_t offset = find_room(bytes.size());

  lock.unlock();
  if (!transfer(pwrite, file_, bytes, offset)) fail("spill a model to", scratch_);

  lock.lock();
  entries_.at(id) = {nullptr, shared->size(), offset};
  spilled_bytes_ += bytes.size();
}

MemberStore::Weights MemberStore::get(const MemberId& id) const {
  std::unique_lock lock(mutex_);
  const Entry entry = entries_.at(id);
  if (entry.weights) return entry.weights;
  lock.unlock();

  auto weights = std::make_shared<std::vector<float>>(entry.count);
  if (!transfer(pread, file_, std::as_writable_bytes(std::span(*weights)), entry.offset)) {
    fail("read a model back from", scratch_);
  }
  return weights;
}

void MemberStore::keep_only(const std::set<MemberId>& wanted) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& item) {
    const auto& [id, entry] = item;
    if (wanted.contains(id)) return false;
    if (entry.weights) {
      resident_bytes_ -= entry.count * sizeof(float);
    } else {
      gaps_.emplace(entry.count * sizeof(float), entry.offset);
    }
    return true;
  });
}

std::size_t MemberStore::resident_bytes() const {
  const std::lock_guard lock(mutex_);
  return resident_bytes_;
}

std::size_t MemberStore::spilled_bytes() const {
  const std::lock_guard lock(mutex_);
  return spilled_bytes_;
}

}  // namespace fedbench
