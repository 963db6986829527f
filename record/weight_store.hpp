// FILE.h5.d/, the folder beside a record: immutable safetensors files, each named by its SHA-256.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace fedbench {

struct Record;

/// The metadata key that marks a file as part of a checkpoint. Its value is the format's version.
inline constexpr const char* kCheckpointMark = "fedbench_checkpoint";

/// The file's SHA-256, or empty if it cannot be opened.
std::string hash_of_file(const std::filesystem::path& file);
/// The hashes in the column "sha256" of every table of the record.
std::set<std::string> files_named_by(const Record& record);

/// Any thread of any rank may use a store at the same time.
class WeightStore {
 public:
  explicit WeightStore(const std::filesystem::path& record_file);

  /// Stores the bytes of a safetensors file durably, once, and returns their hash, for a
  /// column "sha256" of the record.
  [[nodiscard]] std::string put(std::string_view safetensors) const {
    return put({&safetensors, 1});
  }
  /// The same for a file given in pieces.
  [[nodiscard]] std::string put(std::span<const std::string_view> pieces) const;
  /// The file of that hash. Throws InputError if it is missing or its content has changed.
  [[nodiscard]] std::filesystem::path checked_file(std::string_view sha256) const;
  /// Throws unless this rank sees every file that the record names.
  void require_files_of(const Record& record) const;
  // No thread or rank may call `put` during these two.
  /// Removes the files that the record does not name, as its own or as its starting weights.
  void keep_only_named_by(const Record& record) const;
  /// Removes only unnamed checkpoint files, and those that a killed run left half written. Final
  /// weights stay, since they may belong to a record that was moved without them.
  void drop_old_checkpoints(const Record& record, const std::set<std::string>& spared = {}) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
};

}  // namespace fedbench
