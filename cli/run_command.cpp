#include "cli/run_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "cli/fit_check.hpp"
#include "cli/private_names.hpp"
#include "cli/profiler.hpp"
#include "cli/record_text.hpp"
#include "cli/resume.hpp"
#include "cli/signals.hpp"
#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "datasets/download/downloads.hpp"
#include "kernels/verify/verify.hpp"
#include "record/provenance.hpp"
#include "suites/setting_text.hpp"

namespace fedbench {
namespace {

/// Leaves a study whose record turns out to be complete.
class NothingToDo : public std::exception {};

std::filesystem::path scratch_path(const RunOptions& options) {
  if (!options.scratch.empty()) return options.scratch;
  const char* temporary = std::getenv("TMPDIR");
  return temporary == nullptr || *temporary == '\0' ? "/tmp" : temporary;
}

std::filesystem::path scratch_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw InputError(scratch_refusal(folder, error.message()));
  return folder;
}

/// The CPU's default kernels are left to the tests and to `verify`.
void check_kernels(const World& world, Device& device, const StreamOptions& options,
                   Progress& progress) {
  const bool gpu = device.info().kind == DeviceKind::cuda;
  if (!gpu && options.kernels.empty()) return;
  world.together([&] { quick_check(device, options); });
  progress.say(gpu ? "the GPU's kernels agree with the reference on small cases, and each "
                     "convolution will be checked at its real shape before its first use"
                   : "the chosen kernels agree with the reference");
}

}  // namespace

void describe_request(Record& record, const RunOptions& options, const Settings& settings) {
  record.suite = find_suite(options.suite).name;
  record.preset = options.preset;
  record.config = settings.toml();
  record.synthetic = options.data.empty();
  record.data = record.synthetic ? "synthetic" : options.data;
  leave_out_private_names(record);
}

std::string scratch_refusal(const std::filesystem::path& folder, const std::string& obstacle) {
  return fmt::format("cannot use {} for scratch files: {}; choose another with --scratch",
                     folder.string(), obstacle);
}

std::string preset_of(const RunOptions& options) {
  if (!options.preset.empty()) return options.preset;
  if (options.resume && has_content(latest_record(options.out))) {
    const Record earlier = read_record(latest_record(options.out));
    if (earlier.suite == options.suite) return earlier.preset;
  }
  return options.data.empty() ? "smoke" : "small";
}

Settings layered_settings(const RunOptions& options) {
  const std::string name = preset_of(options);
  const Settings preset = Settings::preset(find_suite(options.suite).name, name);
  Settings settings = preset;
  if (options.resume)
    keep_earlier_defaults(settings, options.suite, name, latest_record(options.out));
  if (!options.config.empty()) settings.apply_file(options.config);
  for (const std::string& assignment : options.assignments) settings.apply_assignment(assignment);
  if (options.seed) settings.apply_assignment("seed=" + *options.seed);

  const auto is_given = [&](const char* key) {
    return preset.entries().contains(key) &&
           settings.entries().at(key).origin != preset.entries().at(key).origin;
  };
  const auto is_typed = [&](const char* key) {
    return settings.entries().at(key).origin == Settings::kCommandLine;
  };
  if (preset.entries().contains("scaffold.learning_rate") && !is_typed("scaffold.learning_rate") &&
      (is_typed("train.optimiser") ||
       (is_given("train.optimiser") && !is_given("scaffold.learning_rate")))) {
    settings.apply_assignment("scaffold.learning_rate=0", "train.optimiser");
  }
  for (const char* key : {"model.weights", "data.image_folder", "data.prevalence", "data.corpus"}) {
    if (!is_given(key)) continue;
    const Settings::Entry path{{path_for_this_user(settings.text(key))}};
    const std::string origin = settings.entries().at(key).origin;
    settings.apply_assignment(fmt::format("{}={}", key, to_toml(path)), origin);
  }
  return settings;
}

/// Only rank 0 reads the config file, which other nodes may not see.
Settings RunCommand::resolve_settings(const RunOptions& options) const {
  std::optional<Settings> settings;
  world_.together([&] {
    if (world_.rank() != 0) return;
    settings = layered_settings(options);
    if (settings->entries().contains("model.weights") &&
        settings->text("model.weights") == kImageNetWeights) {
      settings->apply_assignment("model.weights=" + path_or_fetched(kImageNetWeights).string());
    }
  });
  const std::string toml = world_.broadcast_text(settings ? settings->toml() : "");
  return settings ? *settings : Settings(toml);
}

std::string RunCommand::resolve_preset(const RunOptions& options) const {
  std::string name;
  world_.together([&] {
    if (world_.rank() == 0) name = preset_of(options);
  });
  return world_.broadcast_text(name);
}

/// Only rank 0 looks, so that all ranks agree.
std::filesystem::path RunCommand::resolve_data(const std::filesystem::path& given) const {
  std::string path;
  world_.together([&] {
    if (world_.rank() == 0) path = path_or_fetched(given);
  });
  return world_.broadcast_text(path);
}

void RunCommand::open_device(const std::string& request, const KernelChoice& kernels) {
  world_.together([&] { chosen_ = choose_device(request, world_.local_rank(), kernels); });
  Device& device = *chosen_.device;
  const std::vector<std::string> kinds = world_.all_gather(name_of(device.info().kind));
  for (std::size_t rank = 1; rank < kinds.size(); ++rank) {
    if (kinds[rank] == kinds[0]) continue;
    throw InputError(fmt::format(
        "rank 0 took the device {} but rank {} took {}: give every rank a GPU, or use --device cpu",
        kinds[0], rank, kinds[rank]));
  }
}

void RunCommand::describe_machine(const StreamOptions& stream_options, int threads) {
  Record& record = keeper_.record();
  const Device& device = *chosen_.device;
  record.device = name_of(device.info().kind);
  record.ranks = world_.size();
  record.measurements["provenance"] = provenance_table(device.info(), chosen_.reason);
  record.measurements["provenance"].append(
      {{"key", "precision"}, {"value", name_of(stream_options.precision)}});
  record.measurements["ranks"] = ranks_table(world_, device.info(), threads);
}

void RunCommand::introduce_run(Progress& progress, const StreamOptions& stream_options,
                               int threads) const {
  const Record& record = keeper_.record();
  Device& device = *chosen_.device;
  progress.say(fmt::format("device: {}, {} ({}), in {}", record.device, device.info().model,
                           chosen_.reason, name_of(stream_options.precision)));
  check_kernels(world_, device, stream_options, progress);
  progress.say(fmt::format("ranks: {}, threads on rank 0: {}, record: {}", world_.size(), threads,
                           keeper_.file().string()));
  if (record.synthetic) progress.say("no --data was given, so the data is synthetic");
}

bool RunCommand::execute(RunOptions options) {
  const Suite& suite = find_suite(options.suite);
  options.preset = resolve_preset(options);
  const Settings settings = resolve_settings(options);
  options.data = resolve_data(options.data);
  const Seconds interval(settings.real("checkpoint_seconds", 0));
  const int threads = options.threads > 0 ? options.threads : world_.fair_cores();
  if (options.dry_run) {
    dry_run(options, suite, settings, threads, scratch_path(options));
    return true;
  }
  std::filesystem::path scratch;
  world_.together([&] { scratch = scratch_folder(scratch_path(options)); });
  open_device(options.device, settings.kernels());
  Device& device = *chosen_.device;
  const Layout layout = started_layout(world_, device.info(), threads);
  const StreamOptions stream_options =
      settings.stream_options(device.info(), layout.ranks_on_device);
  world_.together([&] { device.open_stream(stream_options); });

  Record& record = keeper_.record();
  describe_request(record, options, settings);
  describe_machine(stream_options, threads);
  CheckpointFiles resumed = keeper_.claim(options);

  Progress progress(world_.rank() == 0 ? stderr : nullptr);
  introduce_run(progress, stream_options, threads);

  const WeightStore weights(keeper_.file());
  MeteredDevice meter(device);
  std::optional<Profiler> profiler;
  if (!options.profile.empty()) profiler.emplace(world_, meter, options.profile, keeper_.file());
  PhaseLog phases(&meter);
  const auto write_trace = [&] {
    phases.close_ranges();
    if (profiler) progress.say(profiler->write_trace());
  };
  Checkpointer checkpoints(world_, phases,
                           {.store = &weights,
                            .resumed = std::move(resumed),
                            .interval = interval,
                            .stop_requested = stop_requested,
                            .commit = [&](const CheckpointFiles& files, bool stopping) {
                              phases.flush(world_, record.measurements);
                              keeper_.save_checkpoint(files, stopping);
                            }});
  const auto accept_inputs = [&] {
    if (!keeper_.accept_inputs(options)) throw NothingToDo();
  };
  const auto go_ahead = [&](const Forecast& forecast) {
    require_fit(forecast, layout, world_, {keeper_.file(), scratch, checkpoints.resumes()},
                progress);
    return true;
  };
  const auto begin = [&] {
    work_begins();
    if (const std::string news = keeper_.begin(); !news.empty()) progress.say(news);
  };
  RunContext context{.world = world_,
                     .device = meter,
                     .settings = settings,
                     .stream_options = stream_options,
                     .data = options.data,
                     .seed = settings.seed(),
                     .threads = threads,
                     .scratch = scratch,
                     .is_new = !options.repeats && !keeper_.resumes(),
                     .record = record,
                     .weights = weights,
                     .progress = progress,
                     .phases = phases,
                     .checkpoints = checkpoints,
                     .accept_inputs = accept_inputs,
                     .go_ahead = go_ahead,
                     .begin = begin,
                     .seconds_so_far = [this] { return keeper_.seconds(); }};
  try {
    suite.run(context);
    progress.end();
    if (profiler) record.measurements["ops"] = profiler->ops();
    keeper_.complete();
    write_trace();
  } catch (const Interrupted&) {
    write_trace();
    throw;
  } catch (const InputError& error) {
    if (!keeper_.awaits_corrected_data(options)) throw;
    throw InputError(fmt::format(
        "{}\nThe record was made by an earlier release. If its files are as they were, it is this "
        "release's corrected reading that refuses them, or makes other data of them.",
        error.what()));
  } catch (const NothingToDo&) {
    progress.say(
        fmt::format("the record is {}, so there is nothing to resume", name_of(record.status)));
  }
  return conclude(progress);
}

bool RunCommand::conclude(Progress& progress) const {
  const Record& record = keeper_.record();
  if (record.status == RunStatus::diverged && keeper_.written_file() != keeper_.file()) {
    progress.say(
        fmt::format("{} is not replaced, since this run has diverged", keeper_.file().string()));
  }
  if (world_.rank() == 0) fmt::print("{}", record_text(record, keeper_.written_file()));
  // No rank leaves while rank 0 may still fail: not every MPI can abort one that is finalising.
  world_.barrier();
  // Only rank 0 ends with the verdict, so that no launcher stops it before it has printed.
  return record.status != RunStatus::diverged;
}

void RunCommand::report(const Failure& failure) {
  if (failure.code == ExitCode::interrupted) {
    print_error(
        fmt::format("{}: go on with --resume --out {}", failure.message, keeper_.file().string()));
  } else {
    print_error(failure.message);
    try {
      keeper_.fail(failure.message, failure.code == ExitCode::bad_input);
    } catch (const std::exception&) {
      std::fputs("The record could not be marked as failed.\n", stderr);
    }
  }
  keeper_.release();
}

void RunCommand::fail(const Failure& failure) {
  const Failure named{failure.code, fmt::format("rank {}: {}", world_.rank(), failure.message)};
  if (channel_.all_ranks_fail()) {
    // A signal, or bad input that every rank refuses, is no one rank's fault.
    const bool anonymous = world_.size() == 1 || failure.code == ExitCode::bad_input ||
                           failure.code == ExitCode::interrupted;
    if (world_.rank() == 0) report(anonymous ? failure : named);
    return;
  }
  channel_.wait_for_turn();
  report(named);
  World::abort(static_cast<int>(failure.code));
}

}  // namespace fedbench
