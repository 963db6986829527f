// The file `lock` in a record's folder, which keeps two runs from writing one record.
#pragma once

#include <filesystem>
#include <string>
#include <thread>

namespace fedbench {

/// `flock` ends with its process, but on BeeGFS, and Lustre with localflock, holds only within one
/// node. So the file also names its holder, beside a heartbeat counter that a thread increments.
class RecordLock {
 public:
  /// Waits for some seconds if another node has left its name, to see whether that run lives.
  /// Throws InputError if another run has `record`, and std::system_error if it cannot write.
  RecordLock(const std::filesystem::path& folder, std::string record);
  RecordLock(const RecordLock&) = delete;
  RecordLock& operator=(const RecordLock&) = delete;
  /// Removes the folder if it is empty.
  ~RecordLock();

  /// False once another run has taken the lock, as can happen while this one is suspended.
  [[nodiscard]] bool held() const;
  /// Throws InputError unless the lock is held.
  void require_held() const;

 private:
  [[nodiscard]] std::string content() const;
  [[nodiscard]] bool has_living_holder(bool has_flock) const;
  void sign(unsigned beat) const;

  std::filesystem::path file_;
  std::string record_;
  std::string host_;
  std::string holder_;  ///< The host, and a random number.
  int descriptor_ = -1;
  std::jthread heart_;
};

}  // namespace fedbench
