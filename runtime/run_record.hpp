// The life of one run's record on disk: claimed, perhaps resumed, checkpointed, and completed or
// marked as failed. Only rank 0 writes it, unless another rank fails alone.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "record/record.hpp"
#include "record/record_claim.hpp"
#include "runtime/checkpointer.hpp"
#include "runtime/run_options.hpp"

namespace fedbench {

/// Every rank makes the same calls in the order below, but for `fail`.
class RunRecord {
 public:
  explicit RunRecord(const World& world) : world_(world) {}

  [[nodiscard]] Record& record() { return record_; }
  [[nodiscard]] const Record& record() const { return record_; }
  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  /// The record's file, or its draft while an older record has the name.
  [[nodiscard]] const std::filesystem::path& written_file() const { return written_; }
  /// Whether --resume has found a record.
  [[nodiscard]] bool resumes() const { return resumes_; }

  /// The time since the run started, over all its sessions.
  [[nodiscard]] double seconds() const { return earlier_seconds_ + stopwatch_.elapsed().count(); }

  /// Claims the file, once the record has its settings. Returns the checkpoint to resume, if any.
  CheckpointFiles claim(const RunOptions& options);
  /// On rank 0: whether data is yet to be read that release 0.1.0 accepted.
  [[nodiscard]] bool awaits_corrected_data(const RunOptions& options) const;
  /// Call it once the record names its data. If the file is complete already, it becomes the record
  /// and this returns false.
  [[nodiscard]] bool accept_inputs(const RunOptions& options);
  /// The first save. Returns what the user should be told of a resume.
  std::string begin();
  void save_checkpoint(const CheckpointFiles& files, bool stopping);
  /// Ends the record. If no model has scores, an older record stays.
  void complete(bool keeps_checkpoint = false);

  /// Marks the record as failed, on the one rank that reports. The file keeps its last checkpoint.
  void fail(const std::string& message, bool bad_input);
  void release() { claim_.reset(); }

 private:
  void require_writable_folder() const;
  void check_files();
  void save();
  void replace_older_record();

  const World& world_;
  Stopwatch stopwatch_;
  Record record_;
  std::filesystem::path file_;  ///< Set once rank 0 has the claim to it.
  std::filesystem::path written_;
  std::set<std::string> older_files_;  ///< The weight files of the record to be replaced.
  std::optional<RecordClaim> claim_;   ///< Rank 0's.
  std::optional<Record> earlier_;      ///< Rank 0's, from `claim` to `begin`, if it resumes.
  double earlier_seconds_ = 0;
  bool resumes_ = false;
  bool awaits_rank_0_ = false;  ///< Rank 0 is writing the file, so this rank must not.
  bool begun_ = false;          ///< The file is now this run's.
  bool finished_ = false;       ///< It is complete, and stays so if the summary cannot be printed.
};

}  // namespace fedbench
