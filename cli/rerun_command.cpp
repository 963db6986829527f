#include <fmt/format.h>

#include <cstdio>

#include "cli/commands.hpp"
#include "cli/comparison.hpp"
#include "cli/run_command.hpp"
#include "core/error.hpp"
#include "mpi/message.hpp"
#include "runtime/differences.hpp"
#include "runtime/private_names.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

void refuse_to_replace(const fs::path& original, const fs::path& out) {
  std::error_code absent;
  if (fs::equivalent(original, out, absent) ||
      fs::equivalent(WeightStore(original).folder(), WeightStore(out).folder(), absent)) {
    throw InputError("--out {} is the record to repeat: give another name", out.string());
  }
}

std::string data_of(const Record& original, const fs::path& given) {
  if (!given.empty() || original.synthetic) return given;
  std::error_code ignored;
  std::string data = path_for_this_user(original.data);
  if (!fs::exists(data, ignored)) {
    throw InputError("the run's data is not at {}: say where it is now with --data", original.data);
  }
  return data;
}

/// The record's settings, as lines of KEY = VALUE.
std::vector<std::string> known_settings_of(const Record& original) {
  const Settings known = find_suite(original.suite).settings(original.preset);
  for (const std::string& key : original.table("provenance").texts("key")) {
    if (key.starts_with("strategy."))
      throw InputError(
          "the run's {} is written in Python: repeat its script, and check the two records with "
          "`fedbench compare`",
          key);
  }
  std::vector<std::string> lines;
  for (const auto& [key, value] : settings_of(original)) {
    if (!known.entries().contains(key)) {
      throw InputError(
          "the record has the setting \"{}\", which this fedbench lacks: use a newer release", key);
    }
    lines.push_back(fmt::format("{} = {}", key, value));
  }
  return lines;
}

}  // namespace

bool rerun_command(const RerunOptions& options, RunCommand& run) {
  const World& world = run.world();
  // Rank 0's alone, since it may be large, and other nodes may not see its file.
  std::optional<RecordFile> original;
  RunOptions repeat = options.run;
  std::vector<std::string> recorded;
  std::tie(repeat.suite, repeat.preset, recorded, repeat.data, repeat.required_checksum,
           repeat.required_weights, repeat.repeats_first_readers, repeat.device) =
      from_rank_0(world, [&] {
        const Record& record = original.emplace(options.record).record;
        refuse_to_replace(options.record, options.run.out);
        if (!record.synthetic && settings_of(record).at("record.names") == "true") {
          std::fputs(
              "Like the original, the new record has file names and whole paths (record.names).\n",
              stderr);
        }
        return std::tuple(record.suite, record.preset, known_settings_of(record),
                          data_of(record, options.run.data), record.data_checksum,
                          starting_weights_of(record), has_first_readers(record),
                          options.run.device.empty() ? record.device : options.run.device);
      });

  repeat.assignments.insert(repeat.assignments.begin(), recorded.begin(), recorded.end());
  repeat.repeated = options.record;
  run.execute(repeat);

  // Only rank 0 ends with the verdict, so that no launcher stops it before it has printed.
  bool agrees = true;
  world.together([&] {
    if (!original) return;
    const Comparison comparison =
        compare_records(*original, RecordFile(run.written_file()), options.tolerance);
    fmt::print("\n{}", comparison.text);
    agrees = comparison.agrees;
  });
  return agrees;
}

}  // namespace fedbench
