// `fedbench run --dry-run`, which makes no file and no folder.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/error.hpp"
#include "core/number_text.hpp"
#include "core/terminal_text.hpp"
#include "mpi/collectives.hpp"
#include "runtime/common_settings.hpp"
#include "runtime/estimate_text.hpp"
#include "runtime/fit_check.hpp"
#include "runtime/resume.hpp"
#include "runtime/runner.hpp"

namespace fedbench {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kImaginedGpuBytes = std::size_t{80} << 30;

/// Why files could not be made in `folder` once it has been made, or nothing.
std::string obstacle_to_writing(const fs::path& folder) {
  const fs::path existing = nearest_existing(folder);
  std::error_code ignored;
  if (!fs::is_directory(existing, ignored)) return existing.string() + " is not a folder";
  if (access(existing.c_str(), W_OK | X_OK) == 0) return "";
  return std::error_code(errno, std::generic_category()).message();
}

/// What would stop a run from writing its record and its scratch files.
std::vector<std::string> check_places(const RunOptions& options, const RunPlaces& places) {
  std::vector<std::string> problems;
  const fs::path& file = places.record;
  std::string obstacle = obstacle_to_writing(file.parent_path());
  if (obstacle.empty()) obstacle = obstacle_to_writing(WeightStore(file).folder());
  if (std::string refusal = refusal_to_replace(file, options.force || options.resume);
      !refusal.empty()) {
    problems.push_back(std::move(refusal));
  } else if (!obstacle.empty()) {
    problems.push_back(
        fmt::format("cannot write the record {}: {}; choose another place with --out",
                    file.string(), obstacle));
  }
  if (obstacle = obstacle_to_writing(places.scratch); !obstacle.empty()) {
    problems.push_back(scratch_refusal(places.scratch, obstacle));
  }
  return problems;
}

std::vector<std::string> opening_lines(const RunOptions& options, const Study& study,
                                       const Layout& layout) {
  std::vector<std::string> lines{
      fmt::format("Dry run of {}, preset {}: nothing is trained or written.", options.suite,
                  options.preset),
      options.data.empty() ? "No --data was given, so the data is synthetic."
                           : fmt::format("The data is {}.", options.data.string())};
  std::ranges::move(study.dry_run_notes(), std::back_inserter(lines));
  if (options.resume) {
    lines.emplace_back("The estimate is for the whole run, not for what --resume has left to do.");
  }
  lines.push_back(fmt::format("Planned for {} of {}, on {}.", counted(layout.ranks, "rank"),
                              counted(layout.threads, "thread"),
                              layout.on_gpu() ? "GPUs" : "the CPU"));
  if (layout.on_gpu()) {
    lines.push_back(fmt::format("A GPU ({}) has {} and {}.", layout.device.model,
                                format_bytes(static_cast<double>(layout.device.memory_bytes)),
                                counted(layout.ranks_on_device, "rank")));
  }
  return lines;
}

/// The fit of ranks that were not started. Their nodes are unknown, but the record's disk is at
/// hand, and so is a GPU unless it is assumed.
Fit judge_planned(const Needs& needs, const Layout& layout, const RunPlaces& places) {
  std::vector claims{claim_on_disk(needs, places.record)};
  if (!layout.on_gpu()) return judge(claims);
  Limit gpu = gpu_memory_limit(layout.device);
  if (layout.device.uuid.empty()) gpu.name = "the assumed GPU's memory";
  gpu.enforced = !layout.device.uuid.empty() && !places.resumes;
  claims.push_back(claim_on(gpu, needs, std::array{Store::device}, 0));
  return judge(claims);
}

std::string closing_text(const Fit& fit, bool started) {
  std::string text = "\n";
  if (!started) {
    text +=
        "These ranks were not started, so their nodes' memory and scratch space are unknown and "
        "not checked.\n";
  }
  for (const std::string& warning : fit.warnings) text += fmt::format("Warning: {}.\n", warning);
  if (!fit.refusals.empty()) return text + "The run would be refused.\n";
  if (!fit.warnings.empty()) return text;
  return text + (started ? "The run fits.\n" : "The rest fits.\n");
}

}  // namespace

void Runner::dry_run(const RunOptions& options, const Settings& settings, int threads) {
  std::optional<DeviceInfo> imagined;
  try {
    open_device(options.device, kernels_of(settings));
  } catch (const InputError&) {
    if (options.device != "cuda") throw;
    open_device("cpu", {});
    imagined = {DeviceKind::cuda, "assumed, as there is none here", "", kImaginedGpuBytes};
  }
  Device& device = *chosen_.device;
  Layout layout = started_layout(world_, device.info(), threads);
  const bool started =
      !imagined && (options.planned_ranks == 0 || options.planned_ranks == world_.size());
  if (!started) {
    layout = {options.planned_ranks > 0 ? options.planned_ranks : world_.size(), threads,
              imagined.value_or(device.info())};
  }
  const StreamOptions stream_options =
      stream_options_of(settings, layout.device, layout.ranks_on_device);
  if (!imagined) world_.together([&] { device.open_stream(stream_options); });

  const fs::path file = options.out.empty() ? "results/NEW.h5" : options.out;
  const RunPlaces places{file, scratch_path(options),
                         options.resume && has_content(latest_record(file))};
  PhaseLog phases;
  Checkpointer checkpoints(world_, phases);
  Progress progress(world_.rank() == 0 ? stderr : nullptr);
  const WeightStore weights(file);
  RunContext context{with_settings({world_, device, phases, checkpoints, progress, layout,
                                    stream_options, places.scratch},
                                   settings),
                     settings,
                     record_.record(),
                     weights,
                     options.data,
                     !places.resumes,
                     true};
  const std::unique_ptr<Study> study = open_study(context);
  world_.together([&] {
    if (world_.rank() != 0 || !places.resumes) return;
    const Record earlier = read_record(latest_record(file));
    require_same_settings(earlier, context.record, file);
    require_same_inputs(earlier, context.record, file);
  });
  study->plan();
  if (!imagined && context.collectives == "nccl") choose_collectives("nccl", world_, device);

  Estimate estimate = estimate_run(*study, context, layout, world_.rank() == 0);
  estimate.needs = all_needs(std::move(estimate.needs), layout);
  planned_needs_ = estimate.needs;
  Fit fit = started ? judge_ranks(estimate.needs, layout, world_, places)
                    : judge_planned(estimate.needs, layout, places);
  world_.together([&] {
    if (world_.rank() != 0) return;
    std::ranges::move(check_places(options, places), std::back_inserter(fit.refusals));
    std::string text;
    for (const std::string& line : opening_lines(options, *study, layout)) text += line + '\n';
    text += estimate_text(estimate, layout, [&](int ranks) {
      Layout other = layout;
      other.ranks = ranks;
      return estimate_run(*study, context, other, true).schedule;
    });
    fmt::print("{}", printable(text + closing_text(fit, started)));
    refuse_for(fit.refusals);
  });
}

}  // namespace fedbench
