#include "runtime/runner.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "core/setting_text.hpp"
#include "datasets/download/downloads.hpp"
#include "kernels/verify/verify.hpp"
#include "mpi/gpu_binding.hpp"
#include "mpi/message.hpp"
#include "record/provenance.hpp"
#include "runtime/common_settings.hpp"
#include "runtime/fit_check.hpp"
#include "runtime/held_files.hpp"
#include "runtime/machine_limits.hpp"
#include "runtime/private_names.hpp"
#include "runtime/profiler.hpp"
#include "runtime/signals.hpp"
#include "runtime/unused_settings.hpp"

namespace fedbench {
namespace {

std::filesystem::path scratch_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw InputError(scratch_refusal(folder, error.message()));
  return folder;
}

}  // namespace

std::filesystem::path scratch_path(const RunOptions& options) {
  if (!options.scratch.empty()) return options.scratch;
  const char* temporary = std::getenv("TMPDIR");
  return temporary == nullptr || *temporary == '\0' ? "/tmp" : temporary;
}

std::string scratch_refusal(const std::filesystem::path& folder, const std::string& obstacle) {
  return fmt::format("cannot use {} for scratch files: {}; choose another with --scratch",
                     folder.string(), obstacle);
}

std::unique_ptr<Study> open_study(RunContext& context) {
  context.phases.enter("scan");
  refuse_unused_settings(context);
  context.world.set_deadline(Seconds(context.settings.real("run.deadline_seconds")));
  return find_suite(context.record.suite).make(context);
}

/// Only rank 0 reads the config file, which other nodes may not see.
Settings Runner::resolve_settings(const RunOptions& options) const {
  Settings settings = find_suite(options.suite).settings(options.preset);
  const std::string toml = from_rank_0(world_, [&] {
    const Settings preset = std::exchange(settings, layered_settings(options));
    if (settings.has("model.weights") && settings.text("model.weights") == kImageNetWeights) {
      settings.apply_assignment("model.weights=" + path_or_fetched(kImageNetWeights).string());
    }
    name_held_files(settings, options);
    // Settings::toml leaves out a preset's sweep that has been emptied, and no rank may keep that.
    std::string lines = settings.toml();
    const Settings listed(lines);
    for (const auto& [key, entry] : settings.entries()) {
      if (!listed.has(key) && preset.has(key) &&
          to_toml(entry) != to_toml(preset.entries().at(key)))
        lines += fmt::format("{} = {}\n", key, to_toml(entry));
    }
    return lines;
  });
  if (world_.rank() != 0) settings.apply_toml(toml, "the configuration");
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  for (const auto& file : from_rank_0(
           world_, [&] { return Pairs(settings.held_files.begin(), settings.held_files.end()); }))
    settings.held_files.insert(file);
  return settings;
}

void Runner::open_device(const std::string& request, const KernelChoice& kernels) {
  world_.together([&] { chosen_ = choose_device(request, world_.local_rank(), kernels); });
  Device& device = *chosen_.device;
  const std::vector<std::string> kinds = world_.all_gather(name_of(device.info().kind));
  for (std::size_t rank = 1; rank < kinds.size(); ++rank) {
    if (kinds[rank] == kinds[0]) continue;
    throw InputError(
        "rank 0 took the device {} but rank {} took {}: give every rank a GPU, or use --device cpu",
        kinds[0], rank, kinds[rank]);
  }
}

void Runner::describe_machine(const Machine& machine) {
  Record& record = record_.record();
  const DeviceInfo& device = machine.layout.device;
  record.device = name_of(device.kind);
  record.ranks = world_.size();
  record.measurements["provenance"] = provenance_table(device, chosen_.reason);
  record.measurements["provenance"].append(
      {{"key", "precision"}, {"value", name_of(machine.stream_options.precision)}});
  record.measurements["ranks"] = ranks_table(world_, device, machine.layout.threads);
}

void Runner::introduce(const Machine& machine) const {
  const Layout& layout = machine.layout;
  Progress& progress = machine.progress;
  progress.say(fmt::format("device: {}, {} ({}), in {}", name_of(layout.device.kind),
                           layout.device.model, chosen_.reason,
                           name_of(machine.stream_options.precision)));
  // The CPU's default kernels are left to the tests and to `verify`.
  if (layout.on_gpu() || !machine.stream_options.kernels.empty()) {
    world_.together([&] { quick_check(*chosen_.device, machine.stream_options); });
    progress.say(layout.on_gpu()
                     ? "the GPU's kernels agree with the reference on small cases, and each "
                       "convolution will be checked at its real shape before its first use"
                     : "the chosen kernels agree with the reference");
  }
  progress.say(fmt::format("ranks: {}, threads on rank 0: {}, record: {}", layout.ranks,
                           layout.threads, record_.file().string()));
  if (record_.record().synthetic) progress.say("no --data was given, so the data is synthetic");
}

void Runner::execute(RunOptions options) {
  Record& record = record_.record();
  record.suite = find_suite(options.suite).name;
  record.preset = options.preset = from_rank_0(world_, [&] { return preset_of(options); });
  const Settings settings = resolve_settings(options);
  world_.set_heartbeat(Seconds(settings.real("run.heartbeat_seconds")));
  options.data = from_rank_0(world_, [&] { return path_or_fetched(options.data).string(); });
  record.config = settings.toml();
  record.synthetic = options.data.empty();
  record.data = record.synthetic ? "synthetic" : options.data;
  leave_out_private_names(record);
  const int threads = options.threads > 0 ? options.threads : default_threads(world_);
  if (options.dry_run) return dry_run(options, settings, threads);
  try {
    train(options, settings, threads);
  } catch (const InputError& error) {
    if (!record_.awaits_corrected_data(options)) throw;
    throw InputError(
        "{}\nThe record was made by an earlier release. If its files are as they were, it is this "
        "release's corrected reading that refuses them, or makes other data of them.",
        error.what());
  }
}

void Runner::train(const RunOptions& options, const Settings& settings, int threads) {
  std::filesystem::path scratch;
  world_.together([&] { scratch = scratch_folder(scratch_path(options)); });
  open_device(options.device, kernels_of(settings));
  std::optional<GpuBinding> binding;
  if (const DeviceInfo& device = chosen_.device->info(); device.kind == DeviceKind::cuda) {
    // The default may shrink to the CPUs near the GPU, but --threads does not.
    binding.emplace(world_, device.card,
                    options.threads > 0 ? threads : std::min(threads, kCpusForAGpu));
    if (binding->share() > 0) threads = std::min(threads, binding->share());
  }
  const Layout layout = started_layout(world_, chosen_.device->info(), threads);
  const StreamOptions stream_options =
      stream_options_of(settings, layout.device, layout.ranks_on_device);
  world_.together([&] { chosen_.device->open_stream(stream_options); });

  Record& record = record_.record();
  MeteredDevice meter(*chosen_.device);
  PhaseLog phases(&meter);
  Progress progress(world_.rank() == 0 ? options.progress : nullptr);
  Checkpointer checkpoints(world_, phases);
  const Machine machine = with_settings(
      {world_, meter, phases, checkpoints, progress, layout, stream_options, scratch}, settings);
  describe_machine(machine);
  for (const auto& [name, hash] : options.strategy_sources)
    record.measurements["provenance"].append({{"key", "strategy." + name}, {"value", hash}});
  CheckpointFiles resumed = record_.claim(options);
  const WeightStore weights(record_.file());
  checkpoints.enable({.store = &weights,
                      .resumed = std::move(resumed),
                      .interval = Seconds(settings.real("checkpoint_seconds")),
                      .stop_requested = stop_requested,
                      .commit = [&](const CheckpointFiles& files, bool stopping) {
                        phases.flush(world_, record.measurements);
                        record_.save_checkpoint(files, stopping);
                      }});
  introduce(machine);
  std::optional<Profiler> profiler;
  if (!options.profile.empty()) profiler.emplace(world_, meter, options.profile, record_.file());
  const auto write_trace = [&] {
    phases.close_ranges();
    if (profiler) progress.say(profiler->write_trace());
  };

  RunContext context{machine, settings,     record,
                     weights, options.data, options.repeated.empty() && !record_.resumes()};
  context.seconds_so_far = [this] { return record_.seconds(); };
  const std::unique_ptr<Study> study = open_study(context);
  if (!record_.accept_inputs(options)) {
    return progress.say(
        fmt::format("the record is {}, so there is nothing to resume", name_of(record.status)));
  }
  phases.enter("initialise");
  study->plan();
  require_fit(estimate_run(*study, machine, layout, false).needs, layout, world_,
              {record_.file(), scratch, checkpoints.resumes()}, progress);
  bool extendable = false;
  try {
    // It steps the study's algorithm: for a suite that averages, a Simulation of the RoundLoop.
    extendable = run_rounds(*study, context, [&] {
      work_begins();
      if (!settings.held_files.empty()) {
        world_.together([&] {
          if (world_.rank() == 0) store_held_files(settings, weights, record);
        });
      }
      if (const std::string news = record_.begin(); !news.empty()) progress.say(news);
    });
  } catch (const Interrupted&) {
    write_trace();
    throw;
  }
  if (profiler) record.measurements["ops"] = profiler->ops();
  record_.complete(extendable);
  write_trace();
  if (lacks_scores(record.status) && record_.written_file() != record_.file()) {
    progress.say(
        fmt::format("{} is not replaced, since this run has no scores", record_.file().string()));
  }
}

}  // namespace fedbench
