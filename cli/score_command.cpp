#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "cli/commands.hpp"
#include "cli/score_report.hpp"
#include "core/error.hpp"
#include "kernels/devices/devices.hpp"
#include "kernels/variants.hpp"
#include "record/provenance.hpp"
#include "runtime/common_settings.hpp"

namespace fedbench {
bool score_command(const ScoreOptions& options, const World& world) {
  // There is nothing to save first.
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  ScoreReport report{.kernels = kernels_of(options.assignments)};
  ChosenDevice chosen;
  world.together([&] {
    if (world.rank() == 0 && !options.baseline.empty()) {
      report.baseline = read_baseline(options.baseline, options.tolerance);
    }
    chosen = choose_device(options.device, world.local_rank(), report.kernels);
    require_variants(chosen.device->info(), report.kernels);
  });
  const DeviceInfo& device = chosen.device->info();
  report.device = name_of(device.kind);
  const std::vector<std::string> kinds = world.all_gather(report.device);
  if (std::set(kinds.begin(), kinds.end()).size() > 1) {
    throw InputError("only some ranks have a GPU: give every rank one, or use --device cpu");
  }
  report.ranks =
      ranks_table(world, device, options.threads > 0 ? options.threads : world.fair_cores());
  // The least of any rank, so that all do the same work.
  const auto threads = static_cast<int>(std::ranges::min(report.ranks.integers("threads")));

  report.measurement = score::measure(world, *chosen.device, threads, [&](int pass) {
    if (world.rank() != 0) return;
    if (pass == 0) {
      fmt::print(stderr, "device: {}, {} ({})\nchecking and warming up\n", report.device,
                 device.model, chosen.reason);
    } else {
      fmt::print(stderr, "pass {} of {}\n", pass, score::kPasses);
    }
  });
  // Only rank 0 ends with the verdict, so that no launcher stops it before it has printed.
  if (world.rank() == 0) fmt::print("{}", options.json ? report.json() : report.text());
  world.barrier();
  return world.rank() != 0 || (report.valid() && report.meets_baseline());
}

}  // namespace fedbench
