// One run's sole right to a record's name.
#pragma once

#include <filesystem>
#include <string_view>

namespace fedbench {

/// A lock on FILE.h5.d/lock, which ends with the process however that ends. Taking it writes no
/// record, and leaves an older one as it is.
class RecordClaim {
 public:
  /// Makes the folders. Throws InputError if it cannot, if another run has the name, or if the file
  /// exists and `force` is not given.
  RecordClaim(const std::filesystem::path& file, bool force);
  RecordClaim(const RecordClaim&) = delete;
  RecordClaim& operator=(const RecordClaim&) = delete;
  /// Removes the weights' folder if it is empty.
  ~RecordClaim();

  /// Whether a file had the name already.
  [[nodiscard]] bool replaces() const { return replaces_; }
  /// False on a file system without locks.
  [[nodiscard]] bool locked() const { return locked_; }

 private:
  void lock(const std::filesystem::path& file);
  void release() const;

  std::filesystem::path folder_;
  int lock_ = -1;
  bool locked_ = false;
  bool replaces_ = false;
};

/// STEM.h5, or else STEM-2.h5 and so on. Runs that ask at the same moment get different names.
std::filesystem::path reserve_record_name(const std::filesystem::path& folder,
                                          std::string_view stem);

}  // namespace fedbench
