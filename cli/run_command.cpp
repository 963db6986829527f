#include "cli/run_command.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>

#include "cli/record_text.hpp"
#include "kernels/error.hpp"
#include "kernels/verify/verify.hpp"
#include "record/provenance.hpp"

namespace fedbench {
namespace {

std::tm utc_now() { return fmt::gmtime(std::time(nullptr)); }

std::filesystem::path scratch_folder(std::filesystem::path folder) {
  if (folder.empty()) {
    const char* temporary = std::getenv("TMPDIR");
    folder = temporary == nullptr || *temporary == '\0' ? "/tmp" : temporary;
  }
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) {
    throw InputError(
        fmt::format("cannot use {} for scratch files: {}; choose another with --scratch",
                    folder.string(), error.message()));
  }
  return folder;
}

}  // namespace

/// Only rank 0 reads the config file, which other nodes may not see.
Settings RunCommand::resolve_settings(const RunOptions& options) const {
  std::optional<Settings> settings;
  world_.together([&] {
    if (world_.rank() != 0) return;
    settings = Settings::preset(options.suite, options.preset);
    if (!options.config.empty()) settings->apply_file(options.config);
    for (const std::string& assignment : options.assignments)
      settings->apply_assignment(assignment);
    if (options.seed) settings->apply_assignment("seed=" + *options.seed);
  });
  const std::string toml = world_.broadcast_text(settings ? settings->toml() : "");
  return settings ? *settings : Settings(toml);
}

void RunCommand::claim_record(const RunOptions& options) {
  std::filesystem::path file = options.out;
  world_.together([&] {
    if (world_.rank() != 0) return;
    if (file.empty()) {
      file = reserve_record_name("results", fmt::format("{}-{}-{:%Y%m%d-%H%M%S}", options.suite,
                                                        options.preset, utc_now()));
    }
    claim_.emplace(file, options.force);
  });
  file_ = world_.broadcast_text(file);
}

void RunCommand::open_device(const std::string& request, const StreamOptions& stream_options) {
  world_.together([&] { chosen_ = choose_device(request, world_.local_rank()); });
  Device& device = *chosen_.device;
  record_.device = name_of(device.info().kind);
  const std::vector<std::string> kinds = world_.all_gather(record_.device);
  for (std::size_t rank = 1; rank < kinds.size(); ++rank) {
    if (kinds[rank] == kinds[0]) continue;
    throw InputError(fmt::format(
        "rank 0 took the device {} but rank {} took {}: give every rank a GPU, or use --device cpu",
        kinds[0], rank, kinds[rank]));
  }
  world_.together([&] { device.open_stream(stream_options); });
}

void RunCommand::require_data(const std::string& checksum) const {
  world_.together([&] {
    if (world_.rank() != 0 || checksum == record_.data_checksum) return;
    throw InputError(
        fmt::format("the data ({}) is not that of the original run: its checksum is {}, not {}",
                    record_.data, record_.data_checksum, checksum));
  });
}

void RunCommand::save() {
  record_.wall_seconds = stopwatch_.elapsed().count();
  if (world_.rank() == 0) write_record(record_, file_);
  saved_ = true;
}

void RunCommand::execute(const RunOptions& options) {
  const Suite& suite = find_suite(options.suite);
  const Settings settings = resolve_settings(options);
  const StreamOptions stream_options = settings.stream_options();
  const int threads = options.threads > 0 ? options.threads : world_.fair_cores();
  std::filesystem::path scratch;
  world_.together([&] { scratch = scratch_folder(options.scratch); });
  open_device(options.device, stream_options);
  Device& device = *chosen_.device;

  record_.suite = suite.name;
  record_.preset = options.preset;
  record_.config = settings.toml();
  record_.synthetic = options.data.empty();
  record_.data = record_.synthetic ? "synthetic" : options.data;
  record_.ranks = world_.size();
  record_.started = world_.broadcast_text(fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", utc_now()));
  record_.measurements["provenance"] = provenance_table(device.info(), chosen_.reason);
  record_.measurements["ranks"] = ranks_table(world_, device.info(), threads);
  claim_record(options);

  Progress progress(world_.rank() == 0 ? stderr : nullptr);
  progress.say(
      fmt::format("device: {}, {} ({})", record_.device, device.info().model, chosen_.reason));
  if (device.info().kind == DeviceKind::cuda) {
    world_.together([&] { quick_check(device, stream_options); });
    progress.say("the GPU's kernels agree with the reference");
  }
  progress.say(fmt::format("ranks: {}, threads on rank 0: {}, record: {}", world_.size(), threads,
                           file_.string()));
  if (record_.synthetic) progress.say("no --data was given, so the data is synthetic");

  const WeightStore weights(file_);
  RunContext context{.world = world_,
                     .device = device,
                     .settings = settings,
                     .stream_options = stream_options,
                     .data = options.data,
                     .seed = settings.seed(),
                     .threads = threads,
                     .scratch = scratch,
                     .record = record_,
                     .weights = weights,
                     .progress = progress,
                     .save_record = [&] {
                       if (!saved_ && !options.required_checksum.empty()) {
                         require_data(options.required_checksum);
                       }
                       save();
                     }};
  suite.run(context);
  // Every rank's weights are stored before the record calls itself complete.
  world_.barrier();
  progress.end();
  record_.status = RunStatus::complete;
  save();
  finished_ = true;
  if (claim_) {
    if (claim_->replaces()) weights.keep_only_named_by(record_);
    fmt::print("{}", record_text(record_, file_));
  }
  // No rank leaves while rank 0 may still fail: not every MPI can abort one that is finalising.
  world_.barrier();
}

void RunCommand::save_failure(const Failure& failure) {
  if (file_.empty() || finished_) return;
  // A run that never began is not worth a file if its input was bad, nor ever worth an older
  // record.
  if (!saved_ && (failure.code == ExitCode::bad_input || std::filesystem::exists(file_))) return;
  if (saved_ && world_.rank() != 0) {
    Record latest = read_record(file_);
    if (latest.started != record_.started) return;
    record_ = std::move(latest);
  }
  record_.status = RunStatus::failed;
  record_.error = failure.message;
  record_.wall_seconds = stopwatch_.elapsed().count();
  write_record(record_, file_);
}

void RunCommand::report(const Failure& failure) {
  print_error(failure.message);
  try {
    save_failure(failure);
  } catch (const std::exception&) {
    std::fputs("The record could not be marked as failed.\n", stderr);
  }
  claim_.reset();
}

void RunCommand::fail(const Failure& failure) {
  const Failure named{failure.code, fmt::format("rank {}: {}", world_.rank(), failure.message)};
  if (channel_.all_ranks_fail()) {
    // Bad input that every rank refuses is no one rank's fault.
    const bool anonymous = world_.size() == 1 || failure.code == ExitCode::bad_input;
    if (world_.rank() == 0) report(anonymous ? failure : named);
    return;
  }
  channel_.wait_for_turn();
  report(named);
  World::abort(static_cast<int>(failure.code));
}

}  // namespace fedbench
