// Reserves a record's file name for one run.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "record/record_lock.hpp"

namespace fedbench {

/// Taking the claim writes no record, and leaves an older one as it is.
class RecordClaim {
 public:
  /// Creates the folders. Throws InputError if it cannot, if another run has the name, or if
  /// refusal_to_replace gives a reason.
  RecordClaim(const std::filesystem::path& file, bool force);

  [[nodiscard]] const RecordLock& lock() const { return *lock_; }

 private:
  std::optional<RecordLock> lock_;
};

/// Why a run may not write `file`, or empty if it may. With `force`, it may replace a record.
std::string refusal_to_replace(const std::filesystem::path& file, bool force);

/// An empty file, such as mktemp makes, counts as no record.
bool has_content(const std::filesystem::path& file);

/// Where a run keeps its record until it is complete, if an older one has the name.
std::filesystem::path draft_of(const std::filesystem::path& file);
/// The record that --resume continues: the draft, if there is one that may yet have scores.
std::filesystem::path latest_record(const std::filesystem::path& file);

/// STEM.h5, or else STEM-2.h5 and so on. Runs that ask at the same moment get different names.
std::filesystem::path reserve_record_name(const std::filesystem::path& folder,
                                          std::string_view stem);

}  // namespace fedbench
