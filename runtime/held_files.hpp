// Files that settings name and that a record holds, so that the run can be repeated without them.
// A path in a held setting becomes NAME@SHA256, and the file goes into the record's folder.
#pragma once

#include "record/weight_store.hpp"
#include "runtime/run_options.hpp"

namespace fedbench {

/// Replaces those paths, and fills Settings::held_files. A value that is NAME@SHA256 already is
/// looked for beside the record to resume or repeat.
void name_held_files(Settings& settings, const RunOptions& options);

/// Copies the files into the store, and lists them in the record's table "held_files".
void store_held_files(const Settings& settings, const WeightStore& store, Record& record);

}  // namespace fedbench
