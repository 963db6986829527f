#include "suites/micro/against.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "core/error.hpp"
#include "federation/metrics/statistics.hpp"
#include "kernels/variants.hpp"

namespace fedbench::micro {
namespace {

constexpr const char* kRow = "{:>10} {:>10} {:>9} {:>9} {:>8} {:>11}  {}\n";

std::string compare(const World& world, Preparer& preparer, const Entry& entry,
                    const BenchRequest& request, double least_seconds) {
  StreamOptions rival = entry.options;
  rival.kernels = rival_kernels(entry, request.against, request.selection.op);
  const std::array sides{preparer.prepare(entry, entry.options), preparer.prepare(entry, rival)};
  const auto calls = static_cast<std::int64_t>(std::ceil(
      least_seconds / request.turns / std::max(1e-6, time_on_all(world, sides[0]->workload, 1))));
  std::array<std::vector<double>, 2> micros;
  std::vector<double> ratios;
  for (int turn = 0; turn < request.turns; ++turn) {
    // The two sides alternate in going first, so that a drift in clock speed favours neither.
    for (const int side : {turn % 2, 1 - turn % 2}) {
      const Workload& workload = sides.at(side)->workload;
      micros.at(side).push_back(1e6 * time_on_all(world, workload, calls) /
                                static_cast<double>(calls * workload.repeats));
    }
    ratios.push_back(micros[0].back() / micros[1].back());
  }
  const auto time = [&](int side) {
    return fmt::format("{:.5g}", quantile_of(micros.at(side), 0.5));
  };
  const auto error = [&](int side) {
    return fmt::format("{:.1e}", sides.at(side)->workload.error);
  };
  return fmt::format(
      kRow, time(0), time(1), error(0), error(1), fmt::format("{:.3f}", quantile_of(ratios, 0.5)),
      fmt::format("{:.3f}-{:.3f}", quantile_of(ratios, 0.25), quantile_of(ratios, 0.75)),
      entry.name);
}

}  // namespace

KernelChoice rival_kernels(const Entry& entry, const std::string& name,
                           const std::string& only_op) {
  KernelChoice kernels = entry.options.kernels;
  for (const auto& [op, names] : entry.device->info().variants) {
    if ((!only_op.empty() && op != only_op) || (!entry.op.empty() && op != entry.op)) continue;
    if (name == kDefaultKernel) kernels.erase(op);
    if (std::ranges::count(names, name) > 0) kernels[op] = name;
  }
  return kernels;
}

void run_against(const World& world, std::span<const Entry> entries, const BenchRequest& request,
                 double least_seconds) {
  const auto print = [&world](const std::string& text) {
    if (world.rank() == 0) fmt::print("{}", text);
    std::fflush(stdout);
  };
  std::string in_use;
  for (const auto& [op, name] : entries.front().options.kernels)
    in_use += fmt::format(", with kernel.{} = {}", op, name);
  print(fmt::format(
      "A is the default{}. B is {}. Medians of {} turns; the speed-up is A's time over B's.\n\n",
      in_use, request.against, request.turns));
  print(fmt::format(kRow, "A (us)", "B (us)", "A's error", "B's error", "speed-up", "quartiles",
                    "benchmark"));
  Preparer preparer(world);
  std::string first_failure;
  for (const Entry& entry : entries) {
    try {
      print(compare(world, preparer, entry, request, least_seconds));
    } catch (const CheckFailed& error) {
      print(fmt::format("not timed: {}: {}\n", entry.name, error.what()));
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  if (!first_failure.empty()) throw CheckFailed(first_failure);
}

}  // namespace fedbench::micro
