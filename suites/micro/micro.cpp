#include "suites/micro/micro.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <regex.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "core/error.hpp"
#include "kernels/devices/devices.hpp"
#include "suites/micro/against.hpp"
#include "suites/micro/benchmark_list.hpp"
#include "suites/micro/rank_device.hpp"
#include "suites/micro/timed_run.hpp"

namespace fedbench::micro {
namespace {

using Devices = std::vector<std::unique_ptr<Device>>;

/// The value of a Google Benchmark flag, or else of its environment variable. A bare flag is "1".
std::string value_of(const BenchRequest& request, const std::string& flag, const char* variable) {
  const char* usual = std::getenv(variable);
  std::string value = usual == nullptr ? "" : usual;
  for (const std::string& word : request.flags) {
    if (word == flag) value = "1";
    if (word.starts_with(flag + "=")) value = word.substr(flag.size() + 1);
  }
  return value;
}

void initialise(const BenchRequest& request) {
  std::vector<std::string> flags = request.flags;
  const std::string least = value_of(request, "--benchmark_min_time", "BENCHMARK_MIN_TIME");
  if (!least.empty() && least.back() != 's' && least.back() != 'x') {
    flags.push_back(fmt::format("--benchmark_min_time={}{}", least, FEDBENCH_SECONDS_SUFFIX));
  }
  // Google Benchmark keeps this pointer, for the report's context.
  static std::string name = "fedbench bench";
  std::vector<char*> words{name.data()};
  for (std::string& flag : flags) words.push_back(flag.data());
  auto count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data(), [] {
    throw InputError("a --benchmark_ flag has a bad value: see fedbench bench --help");
  });
  if (count > 1) {
    throw InputError("unknown flag \"{}\": see fedbench bench --help", words[1]);
  }
}

bool only_lists(const BenchRequest& request) {
  const std::string value = value_of(request, "--benchmark_list_tests", "BENCHMARK_LIST_TESTS");
  return !value.empty() && value != "off" &&
         std::string_view("0fFnN").find(value[0]) == std::string_view::npos;
}

double least_seconds(const BenchRequest& request) {
  const std::string value = value_of(request, "--benchmark_min_time", "BENCHMARK_MIN_TIME");
  const double seconds = value.empty() ? 0.5 : std::strtod(value.c_str(), nullptr);
  if (seconds > 0 && seconds <= 3600) return seconds;
  throw InputError("with --against, --benchmark_min_time must be above 0 and at most 3600");
}

std::string out_format(const BenchRequest& request) {
  if (value_of(request, "--benchmark_out", "BENCHMARK_OUT").empty()) return "";
  const std::string format = value_of(request, "--benchmark_out_format", "BENCHMARK_OUT_FORMAT");
  return format.empty() ? "json" : format;
}

/// Filters as Google Benchmark does: by an extended regular expression, negated by a leading "-".
void keep_matches(std::vector<Entry>& entries, const std::string& filter) {
  if (filter.empty() || filter == "all") return;
  const bool negated = filter.starts_with('-');
  regex_t pattern;
  if (regcomp(&pattern, filter.c_str() + (negated ? 1 : 0), REG_EXTENDED | REG_NOSUB) != 0) {
    throw InputError("--benchmark_filter={} is no regular expression", filter);
  }
  std::erase_if(entries, [&](const Entry& entry) {
    return (regexec(&pattern, (entry.name + kNameEnding).c_str(), 0, nullptr, 0) == 0) == negated;
  });
  regfree(&pattern);
}

/// Opens the device asked for, or the CPU and any GPU, and describes them in the report's context.
Devices open_devices(const World& world, const std::string& request) {
  Devices devices;
  ChosenDevice best = open_rank_device(world, request == "all" ? "auto" : request);
  const bool is_gpu = best.device->info().kind == DeviceKind::cuda;
  if (request == "all" && is_gpu) devices.push_back(choose_device("cpu").device);
  if (request != "cpu" && !is_gpu) benchmark::AddCustomContext("cuda", best.reason);
  devices.push_back(std::move(best.device));
  for (const auto& device : devices) {
    const std::string kind(name_of(device->info().kind));
    benchmark::AddCustomContext(kind, device->info().model);
    for (const auto& [library, version] : device->info().libraries) {
      benchmark::AddCustomContext(fmt::format("{}/{}", kind, library), version);
    }
  }
  return devices;
}

/// A device that lacks the precision or a variant is left out, unless that leaves none.
void add_devices(BenchmarkList& benchmarks, const Devices& devices, const Selection& selection) {
  const KernelChoice kernels = kernels_of(selection);
  std::vector<std::string> refusals;
  for (const auto& device : devices) {
    const std::vector<Precision> precisions =
        selection.precision == "all" ? device->info().precisions
                                     : std::vector{parse_precision(selection.precision)};
    try {
      if (!kernels.empty() || selection.precision != "all")
        device->open_stream({.precision = precisions.front(), .kernels = kernels});
    } catch (const InputError& error) {
      refusals.emplace_back(error.what());
      continue;
    }
    for (const Precision precision : precisions)
      benchmarks.add(*device, {.precision = precision, .kernels = kernels});
  }
  if (refusals.size() == devices.size())
    throw InputError(fmt::to_string(fmt::join(refusals, "; ")));
  for (const auto& [op, name] : kernels) benchmark::AddCustomContext("kernel." + op, name);
}

/// Keeps the entries whose kernels --against changes; whole model steps only if a filter is given.
void keep_contested(std::vector<Entry>& entries, const Devices& devices,
                    const BenchRequest& request, bool filtered) {
  std::erase_if(entries, [&](const Entry& entry) {
    if (entry.op.empty() && !(entry.family == Family::step && filtered)) return true;
    return rival_kernels(entry, request.against, request.selection.op) == entry.options.kernels;
  });
  if (!entries.empty()) return;
  std::vector<std::string> choices;
  for (const auto& device : devices) {
    for (const auto& [op, names] : device->info().variants) {
      choices.push_back(
          fmt::format("{} for {} on {}", fmt::join(names, ", "), op, name_of(device->info().kind)));
    }
  }
  throw InputError("no selected op has a variant \"{}\" other than the one in use: there are {}",
                   request.against, fmt::join(choices, "; "));
}

/// Drops the benchmarks that cannot run here, and says why.
void skip_obstructed(const World& world, std::vector<Entry>& entries) {
  std::map<std::string, std::vector<std::string>> skipped;
  std::erase_if(entries, [&](const Entry& entry) {
    const std::string reason = entry.obstacle ? entry.obstacle() : "";
    if (!reason.empty()) skipped[reason].push_back(entry.name);
    return !reason.empty();
  });
  std::vector<std::string> notes;
  for (const auto& [reason, names] : skipped) {
    const std::string others =
        names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
    notes.push_back(fmt::format("skipped {}{}: {}", names.front(), others, reason));
  }
  if (notes.empty()) return;
  if (entries.empty()) throw InputError(fmt::to_string(fmt::join(notes, "; ")));
  if (world.rank() == 0) fmt::print(stderr, "{}\n", fmt::join(notes, "\n"));
}

void warn_if_long(const std::vector<Entry>& entries, bool with_layers) {
  // Rough seconds for checking and timing one benchmark, by Family. The checks run on the CPU.
  constexpr std::array kGuesses{12.0, 5.0, 1.5, 2.0, 2.0, 1.5};
  double seconds = 0;
  for (const Entry& entry : entries) seconds += kGuesses.at(static_cast<std::size_t>(entry.family));
  if (seconds < 60) return;
  fmt::print(stderr,
             "{} benchmarks, at a guess {:.0f} minutes. Narrow them with --op, --model, --layer, "
             "--shape, --precision, --device or --benchmark_filter.\n",
             entries.size(), std::ceil(seconds / 60));
  if (!with_layers)
    fmt::print(stderr,
               "The models' single layers run only if one of those asks for them, as "
               "--benchmark_filter=^layer does.\n");
}

void launch_once(const World& world, const std::vector<Entry>& entries) {
  Preparer preparer(world);
  for (const Entry& entry : entries) {
    const auto ready = preparer.prepare(entry, entry.options);
    entry.device->start_profiler();
    {
      const NamedRange range(*entry.device, entry.name.c_str());
      ready->workload.once();
      ready->stream->synchronise();
    }
    entry.device->stop_profiler();
    if (world.rank() == 0) fmt::print("checked, warmed and launched once: {}\n", entry.name);
  }
}

void refuse_report_flags(const BenchRequest& request) {
  for (const std::string& flag : request.flags) {
    if (flag.starts_with("--benchmark_filter") || flag.starts_with("--benchmark_list_tests"))
      continue;
    if (!request.once && flag.starts_with("--benchmark_min_time")) continue;
    throw InputError("{} has no effect with --once or --against", flag);
  }
}

}  // namespace

bool run(const World& world, const BenchRequest& request) {
  initialise(request);
  const Selection& selection = request.selection;
  const std::string filter = world.broadcast_text(benchmark::GetBenchmarkFilter());
  const bool contest = !request.against.empty();
  const bool narrowed = selection.narrows() || (!filter.empty() && filter != ".");
  if (request.once || contest) refuse_report_flags(request);
  if (request.once && !narrowed)
    throw InputError(
        "--once needs --op, --shape, --model or --benchmark_filter to say what to launch");

  const Devices devices = open_devices(world, request.device);
  const bool with_layers = narrowed || contest || only_lists(request);
  BenchmarkList benchmarks(world, selection, with_layers);
  add_devices(benchmarks, devices, selection);
  std::vector<Entry> entries = benchmarks.take_entries();
  keep_matches(entries, filter);
  std::set<std::string> seen;
  std::erase_if(entries,
                [&seen](const Entry& entry) { return !seen.insert(entry.identity).second; });
  if (entries.empty()) {
    throw InputError("no benchmark matches the filter: --benchmark_list_tests names them all");
  }
  if (contest) keep_contested(entries, devices, request, !filter.empty() && filter != ".");
  if (only_lists(request)) {
    for (const Entry& entry : entries) {
      if (world.rank() == 0) fmt::print("{}{}\n", entry.name, kNameEnding);
    }
    return true;
  }

  skip_obstructed(world, entries);
  const std::map<std::string, std::string> context{
      {"ranks", fmt::to_string(world.size())},
      {"images", fmt::format("{} of {} px", selection.batch, selection.size)}};
  std::optional<BenchBaseline> baseline;
  world.together([&] {
    if (world.rank() != 0 || request.baseline.empty()) return;
    baseline.emplace(request, context, entries);
    std::error_code absent;
    if (std::filesystem::equivalent(request.baseline,
                                    value_of(request, "--benchmark_out", "BENCHMARK_OUT"), absent))
      throw InputError("--benchmark_out would replace the baseline: give it another name");
  });
  if (world.rank() == 0) warn_if_long(entries, with_layers);
  if (request.once) launch_once(world, entries);
  if (contest) run_against(world, entries, request, least_seconds(request));
  if (request.once || contest) return true;
  for (const auto& [key, value] : context) benchmark::AddCustomContext(key, value);
  return run_timed(world, entries, devices.back()->info(), out_format(request), baseline);
}

}  // namespace fedbench::micro
