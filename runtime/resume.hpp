// Taking up an unfinished record: what must be the same, and what carries over.
#pragma once

#include <filesystem>

#include "core/settings.hpp"
#include "record/record.hpp"
#include "runtime/checkpointer.hpp"

namespace fedbench {

/// Whether `run` asks for more `rounds` than the finished run `earlier` had.
bool adds_rounds(const Record& earlier, const Record& run);

/// These throw InputError, naming each difference. `run` is the new run's record so far.
void require_same_settings(const Record& earlier, const Record& run,
                           const std::filesystem::path& file);
void require_same_inputs(const Record& earlier, const Record& run,
                         const std::filesystem::path& file);

/// The table "checkpoint". A record without one is run again from its beginning.
CheckpointFiles checkpoint_of(const Record& record);
void set_checkpoint(Record& record, const CheckpointFiles& files);

/// Adds a row to `run`'s table "sessions", after those of `earlier`, if there is one, whose start
/// and tables it takes over. Another fingerprint is noted in both that row and the notes. Returns
/// whether this run has one, and so the last note is about it.
bool open_session(Record& run, Record* earlier);

/// Where another build started the record `file`, puts its settings in place of the preset's. So
/// the command that started a run still resumes it once a default has changed.
void keep_earlier_defaults(Settings& preset, const std::string& suite,
                           const std::string& preset_name, const std::filesystem::path& file);

}  // namespace fedbench
