#include "runtime/resume.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "core/error.hpp"
#include "record/build_info.hpp"
#include "record/record_claim.hpp"
#include "runtime/differences.hpp"

namespace fedbench {
namespace {

constexpr const char* kCheckpoint = "checkpoint";
constexpr const char* kSessions = "sessions";

std::string listed(const std::vector<Difference>& differences) {
  std::vector<std::string> parts;
  parts.reserve(differences.size());
  for (const auto& [name, first, second] : differences) {
    parts.push_back(fmt::format("{} was {}, and is now {}", name, first, second));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

[[noreturn]] void refuse(const std::filesystem::path& file, const std::string& why) {
  throw InputError(
      "cannot resume {}: {}. Give what it was started with, or start again with --force or another "
      "--out{}",
      file.string(), why,
      file.parent_path().extension() == ".d"
          ? ". This run was to replace an older record: remove its file to go on with that one"
          : "");
}

std::string provenance_of(const Record& record, std::string_view key) {
  return record.table("provenance").where({{"key", key}}).texts("value").at(0);
}

}  // namespace

bool adds_rounds(const Record& earlier, const Record& run) {
  const Settings before(earlier.config);
  const Settings now(run.config);
  return is_finished(earlier.status) && before.has("rounds") && now.has("rounds") &&
         now.integer("rounds") > before.integer("rounds");
}

void require_same_settings(const Record& earlier, const Record& run,
                           const std::filesystem::path& file) {
  if (earlier.suite != run.suite) refuse(file, listed({{"the suite", earlier.suite, run.suite}}));
  std::vector<Difference> differences = settings_differences(earlier, run);
  std::erase_if(differences, [&run](const Difference& one) {
    // A path in one user's terms is another for the next. The checksums guard what it holds.
    return !changes_results(run.suite, one.name) || one.first.starts_with("\"~/") ||
           one.first.find("/$USER") != std::string::npos;
  });
  if (differences.size() == 1 && adds_rounds(earlier, run)) {
    if (earlier.measurements.contains(kCheckpoint)) return;
    const bool is_cosine = earlier.config.find("train.schedule = \"cosine\"") != std::string::npos;
    refuse(file, listed(differences) + ", but it kept no state to go on from: " +
                     (is_cosine ? "its cosine schedule has run out"
                                : "only an experiment does, with run.keep_state, a multiple of "
                                  "score_every rounds, and no privacy.epsilon"));
  }
  if (!differences.empty()) refuse(file, listed(differences));
}

void keep_earlier_defaults(Settings& preset, const std::string& suite,
                           const std::string& preset_name, const std::filesystem::path& file) {
  if (!has_content(file)) return;
  const Record earlier = read_record(file);
  if (earlier.suite != suite || earlier.preset != preset_name) return;
  const std::string first_commit = earlier.measurements.contains(kSessions)
                                       ? earlier.table(kSessions).texts("commit").at(0)
                                       : provenance_of(earlier, "commit");
  // Two builds from outside git both have the commit "unknown".
  if (first_commit == build_info().commit && first_commit != "unknown") return;
  for (const auto& [key, value] : settings_of(earlier)) {
    if (!preset.has(key) || !preset.schema().settings.at(key).changes_results) continue;
    preset.apply_assignment(fmt::format("{}={}", key, value), "the record");
  }
}

void require_same_inputs(const Record& earlier, const Record& run,
                         const std::filesystem::path& file) {
  // A run that failed before it had read its data has nothing to hold the new one to.
  if (earlier.data_checksum.empty()) return;
  if (earlier.data_checksum != run.data_checksum) {
    if (has_first_readers(earlier) && !run.corrections.empty()) {
      throw InputError("cannot resume {}: {}", file.string(), corrected_reading(run));
    }
    const auto describe = [](const Record& record) {
      return fmt::format("{} (checksum {:.12})", record.data, record.data_checksum);
    };
    refuse(file, listed({{"the data", describe(earlier), describe(run)}}));
  }
  const std::string weights = starting_weights_of(earlier);
  if (!weights.empty() && weights != starting_weights_of(run)) {
    refuse(file, listed({{"the content of model.weights", weights, starting_weights_of(run)}}));
  }
}

CheckpointFiles checkpoint_of(const Record& record) {
  CheckpointFiles files;
  if (!record.measurements.contains(kCheckpoint)) return files;
  const Table& table = record.table(kCheckpoint);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    files.emplace(table.texts("name")[row], table.texts("sha256")[row]);
  }
  return files;
}

void set_checkpoint(Record& record, const CheckpointFiles& files) {
  record.measurements.erase(kCheckpoint);
  for (const auto& [name, sha256] : files) {
    record.measurements[kCheckpoint].append({{"name", name}, {"sha256", sha256}});
  }
}

bool open_session(Record& run, Record* earlier) {
  const bool goes_on = earlier != nullptr && earlier->measurements.contains(kCheckpoint);
  const Row session{{"started", run.started},
                    {"wall_seconds_before", earlier == nullptr ? 0 : earlier->wall_seconds},
                    {"ranks", run.ranks},
                    {"device", provenance_of(run, "device_model")},
                    {"host", run.table("ranks").texts("host").front()},
                    {"commit", provenance_of(run, "commit")},
                    {"slurm_job", provenance_of(run, "slurm_job")},
                    {"changes", goes_on ? listed(fingerprint_differences(*earlier, run)) : ""}};
  if (earlier != nullptr) {
    run.started = earlier->started;
    run.measurements[kSessions] = earlier->measurements[kSessions];
  }
  if (goes_on) {
    run.results = std::move(earlier->results);
    for (auto& [name, table] : earlier->measurements) {
      if (name != "provenance" && name != "ranks" && name != "ops")
        run.measurements[name] = std::move(table);
    }
  }
  Table& sessions = run.measurements[kSessions];
  sessions.append(session);
  for (std::size_t row = 0; row < sessions.rows(); ++row) {
    if (sessions.texts("changes")[row].empty()) continue;
    run.notes.push_back(fmt::format(
        "Warning: resumed at {} with another fingerprint, so the digest may differ from that of an "
        "unbroken run: {}.",
        sessions.texts("started")[row], sessions.texts("changes")[row]));
  }
  return !sessions.texts("changes").back().empty();
}

}  // namespace fedbench
