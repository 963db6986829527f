#include "suites/micro/micro.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <exception>
#include <set>
#include <tuple>

#include "kernels/devices/devices.hpp"
#include "kernels/error.hpp"
#include "kernels/verify/verify.hpp"
#include "models/architectures.hpp"
#include "suites/micro/client_step.hpp"
#include "suites/micro/workload.hpp"

namespace fedbench::micro {
namespace {

struct Entry {
  std::string name;
  Device* device;
  StreamOptions options;
  std::function<Workload(Stream&)> make;
  benchmark::TimeUnit unit = benchmark::kMillisecond;
};

/// Google Benchmark calls a benchmark several times over. This sets each up on its first call, and
/// holds the memory of one at a time.
class Runner {
 public:
  void measure(const Entry& entry, benchmark::State& state) {
    try {
      if (current_ != &entry) set_up(entry);
      while (state.KeepRunningBatch(workload_.repeats)) workload_.run();
      add_rate(state, "flops_per_second", workload_.cost.flops);
      add_rate(state, "bytes_per_second", workload_.cost.bytes);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
      if (!first_failure_) first_failure_ = std::current_exception();
    }
  }

  void throw_first_failure() const {
    if (first_failure_) std::rethrow_exception(first_failure_);
  }

 private:
  void set_up(const Entry& entry) {
    current_ = nullptr;
    workload_ = {};
    stream_.reset();
    const std::tuple kind{entry.device, entry.options.precision, entry.options.deterministic};
    if (!checked_.contains(kind)) quick_check(*entry.device, entry.options);
    checked_.insert(kind);
    stream_ = entry.device->open_stream(entry.options);
    workload_ = entry.make(*stream_);
    workload_.run();
    current_ = &entry;
  }

  static void add_rate(benchmark::State& state, const char* name, double amount) {
    if (amount > 0) state.counters[name] = {amount, benchmark::Counter::kIsIterationInvariantRate};
  }

  std::set<std::tuple<Device*, Precision, bool>> checked_;
  const Entry* current_ = nullptr;
  std::unique_ptr<Stream> stream_;
  Workload workload_;
  std::exception_ptr first_failure_;
};

void add_entries(std::vector<Entry>& entries, Device& device, Precision precision) {
  std::string place(name_of(device.info().kind));
  if (precision != Precision::fp32) place += fmt::format("/{}", name_of(precision));
  const StreamOptions options{.precision = precision};

  for (const Architecture& model : architectures()) {
    const auto make = std::bind_front(train_step, model.name);
    entries.push_back({fmt::format("train_step/{}/{}", model.name, place), &device, options, make});
    if (device.info().kind != DeviceKind::cuda) continue;
    const StreamOptions tuned{.precision = precision, .deterministic = false};
    entries.push_back(
        {fmt::format("autotuned_step/{}/{}", model.name, place), &device, tuned, make});
  }
  for (const OpCase& op_case : op_cases()) {
    if (op_case.tier != Tier::benchmark || !op_case.suits(precision)) continue;
    if (precision == Precision::tf32 && !op_case.name.starts_with("convolution")) continue;
    entries.push_back({fmt::format("op/{}/{}", op_case.name, place), &device, options,
                       std::bind_front(single_op, std::cref(op_case)), benchmark::kMicrosecond});
  }
  if (precision != Precision::fp32) return;
  for (const ClientRound& round : client_rounds()) {
    entries.push_back({fmt::format("client_step/{}/{}", round.name, place), &device, options,
                       std::bind_front(client_step, round), benchmark::kNanosecond});
  }
  entries.push_back({"copy/" + place, &device, options, copy});
}

/// The CPU, and the GPU if there is one. The report's context describes them.
std::vector<std::unique_ptr<Device>> open_devices() {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(choose_device("cpu").device);
  ChosenDevice best = choose_device("auto");
  if (best.device->info().kind == DeviceKind::cuda) {
    devices.push_back(std::move(best.device));
  } else {
    benchmark::AddCustomContext("cuda", best.reason);
  }
  for (const auto& device : devices) {
    const std::string kind(name_of(device->info().kind));
    benchmark::AddCustomContext(kind, device->info().model);
    for (const auto& [library, version] : device->info().libraries) {
      benchmark::AddCustomContext(fmt::format("{}/{}", kind, library), version);
    }
  }
  return devices;
}

}  // namespace

void run(std::vector<std::string> flags) {
  flags.insert(flags.begin(), "fedbench bench");
  std::vector<char*> words;
  words.reserve(flags.size());
  for (std::string& flag : flags) words.push_back(flag.data());
  auto count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
  if (count > 1) {
    throw InputError(fmt::format("unknown flag \"{}\": see fedbench bench --help", words[1]));
  }

  const auto devices = open_devices();
  std::vector<Entry> entries;
  for (const auto& device : devices) {
    for (const Precision precision : device->info().precisions) {
      add_entries(entries, *device, precision);
    }
  }
  Runner runner;
  for (const Entry& entry : entries) {
    const auto measure = [&runner, &entry](benchmark::State& state) {
      runner.measure(entry, state);
    };
    benchmark::RegisterBenchmark(entry.name.c_str(), measure)->UseRealTime()->Unit(entry.unit);
  }
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
  if (matched == 0) {
    throw InputError("no benchmark matches the filter: --benchmark_list_tests names them all");
  }
  runner.throw_first_failure();
}

}  // namespace fedbench::micro
