#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/score_baseline.hpp"
#include "cli/score_report.hpp"
#include "kernels/variants.hpp"
#include "mpi/gpu_binding.hpp"
#include "mpi/message.hpp"
#include "runtime/common_settings.hpp"
#include "runtime/machine_limits.hpp"
#include "suites/micro/rank_device.hpp"

namespace fedbench {
bool score_command(const ScoreOptions& options, const World& world) {
  // There is nothing to save first.
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  ScoreReport report{.hosts = world.hosts(), .kernels = kernels_of(options.assignments)};
  world.together([&] {
    if (world.rank() == 0 && !options.baseline.empty()) {
      report.baseline = read_baseline(options.baseline, options.tolerance);
    }
  });
  const ChosenDevice chosen = micro::open_rank_device(world, options.device, report.kernels);
  const DeviceInfo& device = chosen.device->info();
  world.together([&] { require_variants(device, report.kernels); });
  report.device = name_of(device.kind);
  std::optional<GpuBinding> binding;
  if (device.kind == DeviceKind::cuda) binding.emplace(world, device.card, 1);
  // The least of any rank, so that all do the same work.
  const int threads = std::ranges::min(
      gather(world, options.threads > 0 ? options.threads : default_threads(world)));

  std::optional<GpuMonitor> monitor;
  report.measurement = score::measure(world, *chosen.device, threads, [&](int pass) {
    if (pass == 1) monitor.emplace(device);
    if (world.rank() != 0) return;
    if (pass == 0) {
      fmt::print(stderr, "device: {}, {} ({})\nchecking and warming up\n", report.device,
                 device.model, chosen.reason);
    } else {
      fmt::print(stderr, "pass {} of {}\n", pass, score::kPasses);
    }
  });
  report.provenance = micro::provenance_json(world, device, monitor.value().readings());
  // Only rank 0 ends with the verdict, so that no launcher stops it before it has printed.
  if (world.rank() == 0) fmt::print("{}", options.json ? report.json() : report.text());
  world.barrier();
  return world.rank() != 0 || (report.valid() && report.meets_baseline());
}

}  // namespace fedbench
