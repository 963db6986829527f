#include "suites/micro/timed_run.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <exception>

#include "core/error.hpp"
#include "suites/micro/ceilings.hpp"
#include "suites/micro/reporter.hpp"

namespace fedbench::micro {
namespace {

benchmark::TimeUnit unit_of(Family family) {
  if (family == Family::client_step) return benchmark::kNanosecond;
  return family == Family::step || family == Family::copy ? benchmark::kMillisecond
                                                          : benchmark::kMicrosecond;
}

/// What rank 0 tells the others to do next.
struct Order {
  std::int64_t entry = -1;  ///< Negative when no benchmark is left.
  std::int64_t iterations = 0;
};

/// Google Benchmark calls a benchmark several times over. This sets each up on its first call, and
/// holds the memory of one at a time.
class Runner {
 public:
  Runner(const World& world, std::span<const Entry> entries)
      : world_(world), entries_(entries), preparer_(world) {
    std::map<DeviceKind, std::pair<Device*, std::vector<Precision>>> wanted;
    for (const Entry& entry : entries) {
      auto& [device, precisions] = wanted[entry.device->info().kind];
      device = entry.device;
      precisions.push_back(entry.options.precision);
    }
    for (const auto& [kind, what] : wanted) {
      const Ceilings& found = ceilings_[kind] = measure_ceilings(world, *what.first, what.second);
      const auto tell = [device = name_of(kind)](const std::string& key, double value) {
        benchmark::AddCustomContext(fmt::format("{}/{}", device, key),
                                    fmt::format("{:.5g}", value));
      };
      tell("cache_bytes", static_cast<double>(cache_bytes(*what.first)));
      tell("peak_bytes_per_second", found.bytes_per_second);
      for (const auto& [precision, rate] : found.flops_per_second)
        tell(fmt::format("{}/peak_flops_per_second", name_of(precision)), rate);
    }
  }

  void lead(std::int64_t index, benchmark::State& state) {
    const Order order = shared({index, state.max_iterations});
    const std::string failure = attempt([&] {
      const Workload& workload = set_up(order);
      // One batch has all the iterations. The loop lets Google Benchmark see this rank's CPU time.
      double seconds = 0;
      while (state.KeepRunningBatch(calls_for(order) * workload.repeats)) {
        seconds = time_on_all(world_, workload, calls_for(order));
      }
      state.SetIterationTime(seconds);
      add_counters(state, seconds / static_cast<double>(calls_for(order) * workload.repeats));
    });
    if (!failure.empty()) state.SkipWithError(failure.c_str());
  }

  void follow() {
    for (Order order = shared({}); order.entry >= 0; order = shared({})) {
      attempt([&] {
        const Workload& workload = set_up(order);
        time_on_all(world_, workload, calls_for(order));
      });
    }
  }

  void dismiss() const { static_cast<void>(shared({})); }

  void throw_first_failure() const {
    if (first_failure_) std::rethrow_exception(first_failure_);
  }

 private:
  [[nodiscard]] Order shared(Order order) const {
    world_.broadcast(std::as_writable_bytes(std::span(&order, 1)), 0);
    return order;
  }

  /// Runs `work`, and returns its error or "". An error that may be one rank's alone is rethrown.
  std::string attempt(const std::function<void()>& work) {
    try {
      work();
      return "";
    } catch (const std::exception& error) {
      if (world_.size() > 1 && dynamic_cast<const CheckFailed*>(&error) == nullptr) throw;
      if (!first_failure_) first_failure_ = std::current_exception();
      return error.what();
    }
  }

  const Workload& set_up(const Order& order) {
    const Entry& entry = entries_[order.entry];
    if (current_ != &entry) {
      current_ = nullptr;
      ready_.reset();
      ready_ = preparer_.prepare(entry, entry.options);
      current_ = &entry;
    }
    return ready_->workload;
  }

  [[nodiscard]] std::int64_t calls_for(const Order& order) const {
    return divide_up<std::int64_t>(order.iterations, ready_->workload.repeats);
  }

  void add_counters(benchmark::State& state, double seconds) const {
    const Workload& workload = ready_->workload;
    Cost cost;
    for (const Piece& piece : workload.pieces)
      cost = {cost.flops + piece.cost.flops, cost.bytes + piece.cost.bytes};
    constexpr auto kRate = benchmark::Counter::kIsIterationInvariantRate;
    if (cost.flops > 0) state.counters["flops_per_second"] = {cost.flops, kRate};
    state.counters["bytes_per_second"] = {cost.bytes, kRate};
    const Ceilings& ceilings = ceilings_.at(current_->device->info().kind);
    state.counters["roofline_percent"] =
        100 * ceilings.least_seconds(workload.pieces, current_->options.precision) / seconds;
    if (workload.working_set_bytes > 0)
      state.counters["working_set_bytes"] = workload.working_set_bytes;
    for (const auto& [name, amount] : workload.rates) state.counters[name] = amount / seconds;
  }

  const World& world_;
  std::span<const Entry> entries_;
  Preparer preparer_;
  std::map<DeviceKind, Ceilings> ceilings_;
  const Entry* current_ = nullptr;
  std::unique_ptr<Ready> ready_;
  std::exception_ptr first_failure_;
};

}  // namespace

bool run_timed(const World& world, std::span<const Entry> entries, const DeviceInfo& device,
               const std::string& out_format, const std::optional<BenchBaseline>& baseline) {
  Runner runner(world, entries);
  const GpuMonitor monitor(device);
  if (world.rank() != 0) {
    runner.follow();
    provenance_json(world, device, monitor.readings());
    world.barrier();
    runner.throw_first_failure();
    return true;
  }

  for (std::int64_t index = 0; index < std::ssize(entries); ++index) {
    const auto lead = [&runner, index](benchmark::State& state) { runner.lead(index, state); };
    benchmark::RegisterBenchmark(entries[index].name.c_str(), lead)
        ->UseManualTime()
        ->Unit(unit_of(entries[index].family));
  }
  // Google Benchmark closes its file before it returns, so the first reporter to end does this.
  Json ending;
  const auto end = [&](const Times& times) {
    if (!ending.is_null()) return ending;
    runner.dismiss();
    ending["provenance"] = provenance_json(world, device, monitor.readings());
    if (baseline) ending["baseline"] = baseline->judge(times);
    return ending;
  };
  const auto writer = file_reporter(out_format);
  Reporter display(*benchmark::CreateDefaultDisplayReporter(), entries, end);
  Reporter file(*writer, entries, end);
  benchmark::RunSpecifiedBenchmarks(&display, out_format.empty() ? nullptr : &file, ".");
  benchmark::ClearRegisteredBenchmarks();
  // On stderr, since stdout may be JSON or CSV.
  if (baseline) fmt::print(stderr, "{}", verdict_text(ending["baseline"]));
  // No rank fails until rank 0 has closed the report, which a launcher would cut short.
  world.barrier();
  runner.throw_first_failure();
  return !baseline || ending["baseline"]["met"] == true;
}

}  // namespace fedbench::micro
