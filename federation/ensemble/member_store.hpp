// The networks' weights that one rank holds: immutable, and stored once under their content hash.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fedbench {

/// A SHA-256, in hexadecimal.
using MemberId = std::string;

MemberId member_id(std::string_view architecture, std::span<const float> weights);

/// Any thread may call `put` and `get`. Rounds read their members in cycles, so what fits the
/// budget stays in memory and later arrivals go to disk: evicting the oldest would evict the next
/// needed.
class MemberStore {
 public:
  using Weights = std::shared_ptr<const std::vector<float>>;

  /// It spills to one file in `scratch` that has no name, so that even a kill leaves nothing there.
  MemberStore(std::size_t budget_bytes, std::filesystem::path scratch);
  MemberStore(const MemberStore&) = delete;
  MemberStore& operator=(const MemberStore&) = delete;
  ~MemberStore();

  /// Does nothing if that member is here.
  void put(const MemberId& id, std::vector<float> weights);
  [[nodiscard]] Weights get(const MemberId& id) const;
  void keep_only(const std::set<MemberId>& wanted);

  [[nodiscard]] std::size_t resident_bytes() const;
  /// All that has ever been written to disk.
  [[nodiscard]] std::size_t spilled_bytes() const;

 private:
  struct Entry {
    Weights weights;  ///< Null once it is on disk.
    std::size_t count;
    std::size_t offset = 0;  ///< The position in the spill file, in bytes.
  };

  std::size_t find_room(std::size_t bytes);

  std::size_t budget_bytes_;
  std::filesystem::path scratch_;
  mutable std::mutex mutex_;
  int file_ = -1;
  std::size_t file_bytes_ = 0;
  std::multimap<std::size_t, std::size_t> gaps_;  ///< Offsets that are free again, by their bytes.
  std::map<MemberId, Entry> entries_;
  std::size_t resident_bytes_ = 0;
  std::size_t spilled_bytes_ = 0;
};

}  // namespace fedbench
