#include "runtime/run_record.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ctime>

#include "core/error.hpp"
#include "core/number_text.hpp"
#include "mpi/message.hpp"
#include "record/durable_file.hpp"
#include "runtime/differences.hpp"
#include "runtime/private_names.hpp"
#include "runtime/resume.hpp"

namespace fedbench {
namespace {

/// The method `initial` is not trained, so it cannot diverge.
RunStatus final_status(const Record& record) {
  const Table& table = record.result_so_far(record.results.contains("runs") ? "runs" : "final");
  if (!table.has("status")) return RunStatus::complete;
  const std::vector<std::string>& statuses = table.texts("status");
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (statuses[row] == "ok" && table.texts("method")[row] != "initial")
      return RunStatus::complete;
  }
  if (std::ranges::count(statuses, "diverged") > 0) return RunStatus::diverged;
  return std::ranges::count(statuses, "overflow") > 0 ? RunStatus::overflow : RunStatus::complete;
}

}  // namespace

CheckpointFiles RunRecord::claim(const RunOptions& options) {
  const std::tm now = fmt::gmtime(std::time(nullptr));
  record_.started = world_.broadcast_text(fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", now));
  std::filesystem::path file = options.out;
  const CheckpointFiles files = from_rank_0(world_, [&]() -> CheckpointFiles {
    if (file.empty()) {
      file = reserve_record_name(
          "results", fmt::format("{}-{}-{:%Y%m%d-%H%M%S}", options.suite, options.preset, now));
    }
    claim_.emplace(file, options.force || options.resume);
    const bool has_older = has_content(file);
    written_ = options.resume ? latest_record(file) : has_older ? draft_of(file) : file;
    if (written_ != file && has_older) older_files_ = files_named_by(read_record(file));
    if (!options.resume || !(has_older || written_ != file)) return {};
    earlier_ = read_record(written_);
    require_same_settings(*earlier_, record_, written_);
    earlier_seconds_ = earlier_->wall_seconds;
    return checkpoint_of(*earlier_);
  });
  file_ = world_.broadcast_text(file);
  written_ = world_.broadcast_text(written_);
  resumes_ = !world_.broadcast_text(earlier_ ? "yes" : "").empty();
  world_.together([&] { require_writable_folder(); });

  return files;
}

bool RunRecord::awaits_corrected_data(const RunOptions& options) const {
  return !record_.synthetic && record_.data_checksum.empty() &&
         (options.repeats_first_readers || (earlier_ && has_first_readers(*earlier_)));
}

void RunRecord::require_writable_folder() const {
  const std::filesystem::path folder = WeightStore(file_).folder();
  // A folder of that name on another node's own disk lacks rank 0's lock.
  if (access(folder.c_str(), W_OK | X_OK) == 0 && access((folder / "lock").c_str(), F_OK) == 0)
    return;
  throw InputError(
      "rank {} cannot write to {}: {}; --out must be on a file system that every node "
      "shares",
      world_.rank(), folder.string(), std::strerror(errno));
}

bool RunRecord::accept_inputs(const RunOptions& options) {
  world_.together([&] {
    if (world_.rank() != 0) return;
    if (!options.required_checksum.empty() && options.required_checksum != record_.data_checksum) {
      if (options.repeats_first_readers && !record_.corrections.empty()) {
        throw InputError("{}: {}", record_.data, corrected_reading(record_));
      }
      throw InputError("the data ({}) is not that of the original run: its checksum is {}, not {}",
                       record_.data, record_.data_checksum, options.required_checksum);
    }
    const std::string weights = starting_weights_of(record_);
    if (!options.required_weights.empty() && options.required_weights != weights) {
      throw InputError("model.weights is not that of the original run: it has {}, not {}",
                       weights.empty() ? "no file" : weights, options.required_weights);
    }
    if (earlier_) require_same_inputs(*earlier_, record_, file_);
  });
  std::int64_t complete =
      earlier_ && is_finished(earlier_->status) && !adds_rounds(*earlier_, record_) ? 1 : 0;
  world_.sum({&complete, 1});
  finished_ = complete > 0;
  if (finished_ && earlier_) {
    record_ = std::move(*earlier_);
    // Its run may have been killed just before these.
    WeightStore(file_).drop_old_checkpoints(record_, older_files_);
    replace_older_record();
  }
  if (!finished_) check_files();
  return !finished_;
}

/// All at the start, though some are not needed for hours.
void RunRecord::check_files() {
  const auto named = from_rank_0(world_, [&] {
    std::set<std::string> files;
    if (earlier_ && !checkpoint_of(*earlier_).empty()) files = files_named_by(*earlier_);
    return std::vector(files.begin(), files.end());
  });
  world_.together([&] {
    for (std::size_t index = world_.rank(); index < named.size(); index += world_.size()) {
      const std::string& sha256 = named[index];
      try {
        (void)WeightStore(file_).checked_file(sha256);
      } catch (const InputError& error) {
        throw InputError(
            "cannot resume {} from its checkpoint: {}. Restore that file, or start again with "
            "--force",
            file_.string(), error.what());
      }
    }
  });
}

std::string RunRecord::begin() {
  std::string news;
  if (world_.rank() == 0) {
    if (earlier_ && is_finished(earlier_->status)) {
      news = "the finished run goes on for more rounds";
    } else if (earlier_) {
      news = checkpoint_of(*earlier_).empty()
                 ? "the record has no checkpoint, so the run starts from its beginning"
                 : "resuming from the checkpoint at " + format_duration(earlier_seconds_);
    }
    if (open_session(record_, earlier_ ? &*earlier_ : nullptr)) news += '\n' + record_.notes.back();
    if (written_ == file_) std::filesystem::remove(draft_of(file_));
    save();
    earlier_.reset();
    begun_ = true;
  }
  world_.barrier();
  begun_ = true;
  return news;
}

void RunRecord::save() {
  record_.wall_seconds = seconds();
  leave_out_private_names(record_);
  const WeightStore store(file_);
  claim_.value().lock().require_held();
  store.require_files_of(record_);
  write_record(record_, written_);
  store.drop_old_checkpoints(record_, older_files_);
}

void RunRecord::replace_older_record() {
  if (written_ == file_ || record_.status != RunStatus::complete) return;
  rename_durably(written_, file_);
  written_ = file_;
  WeightStore(file_).keep_only_named_by(record_);
}

void RunRecord::save_checkpoint(const CheckpointFiles& files, bool stopping) {
  if (world_.rank() == 0) {
    set_checkpoint(record_, files);
    record_.status = stopping ? RunStatus::interrupted : RunStatus::running;
    save();
  }
  awaits_rank_0_ = world_.rank() != 0;
  world_.barrier();
  awaits_rank_0_ = false;
}

void RunRecord::complete(bool keeps_checkpoint) {
  // Every rank's weights are stored before the record calls itself complete.
  world_.barrier();
  if (!keeps_checkpoint) set_checkpoint(record_, {});
  if (world_.rank() == 0) {
    record_.status = final_status(record_);
    save();
  }
  finished_ = true;
  replace_older_record();
}

void RunRecord::fail(const std::string& message, bool bad_input) {
  if (file_.empty() || finished_ || awaits_rank_0_ || (claim_ && !claim_->lock().held())) return;
  if (begun_) {
    // What is in memory may be ahead of the checkpoint. What a full disk cut short makes room.
    record_ = read_record(written_);
    if (is_finished(record_.status)) return;
    if (written_ == file_ || claim_) WeightStore(file_).drop_old_checkpoints(record_, older_files_);
  } else {
    // A run that never began is not worth a file if its input was bad, nor ever an older record.
    if (bad_input || std::filesystem::exists(latest_record(file_))) return;
    record_.wall_seconds = stopwatch_.elapsed().count();
  }
  record_.status = RunStatus::failed;
  record_.error = message;
  leave_out_private_names(record_);
  write_record(record_, written_);
}

}  // namespace fedbench
