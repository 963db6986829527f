#include "kernels/meter.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace fedbench {
namespace {

/// A thread's row in the trace, and its open ranges. Worker threads are short-lived, so each takes
/// the lowest free row.
class ThreadTrace {
 public:
  ThreadTrace() {
    const std::lock_guard lock(mutex);
    while (!taken.insert(number).second) ++number;
  }
  ThreadTrace(const ThreadTrace&) = delete;
  ThreadTrace& operator=(const ThreadTrace&) = delete;
  ~ThreadTrace() {
    const std::lock_guard lock(mutex);
    taken.erase(number);
  }

  static ThreadTrace& of_this_thread() {
    thread_local ThreadTrace thread;
    return thread;
  }

  int number = 0;
  std::vector<TraceEvent> open;

 private:
  static inline std::mutex mutex;
  static inline std::set<int> taken;
};

class CalledProgram final : public Program {
 public:
  explicit CalledProgram(std::function<void()> call) : call_(std::move(call)) {}
  void launch() override { call_(); }

 private:
  std::function<void()> call_;
};

}  // namespace

class MeteredDevice::MeteredStream final : public Stream {
 public:
  MeteredStream(MeteredDevice& meter, const StreamOptions& options)
      : Stream(meter, options), meter_(meter), own_(meter.back_end_.open_stream(options)) {}

  void run(const Op& op) override {
    meter_.flops_ += cost_of(op).flops;
    if (!meter_.profiling_) return own_->run(op);
    const Step step{op};
    run_timed({&step, 1});
  }

  std::unique_ptr<Program> compile(std::vector<Step> steps) override {
    double flops = 0;
    for (const Step& step : steps) flops += cost_of(step.op).flops;
    if (meter_.profiling_) {
      return std::make_unique<CalledProgram>([this, flops, steps = std::move(steps)] {
        meter_.flops_ += flops;
        run_timed(steps);
      });
    }
    const std::shared_ptr<Program> program = own_->compile(std::move(steps));
    return std::make_unique<CalledProgram>([this, flops, program] {
      meter_.flops_ += flops;
      program->launch();
    });
  }

  CohortProgram compile_cohort(std::vector<Step> steps, const ClientAxis& axis) override {
    std::vector<CohortProgram> programs;  // A profile has one for each step.
    if (!meter_.profiling_) programs.push_back(own_->compile_cohort(steps, axis));
    for (std::size_t step = 0; step < steps.size() && meter_.profiling_; ++step)
      programs.push_back(own_->compile_cohort({steps[step]}, axis));
    return [this, steps = std::move(steps), axis, programs](std::span<const int> rows) {
      std::map<int, int> clients;  // By their rows.
      for (const int count : rows) ++clients[count];
      clients.erase(0);
      std::vector<Cost> costs(steps.size());
      for (std::size_t step = 0; step < steps.size(); ++step) {
        for (const auto& [count, times] : clients) {
          const Cost one = cost_of(of_client(steps[step].op, axis.slice(0, count)));
          costs[step] = {costs[step].flops + times * one.flops,
                         costs[step].bytes + times * one.bytes};
        }
        meter_.flops_ += costs[step].flops;
      }
      if (!meter_.profiling_) return programs.front()(rows);
      meter_.run_timed(*own_, steps, costs, [&](std::size_t step) { programs[step](rows); });
    };
  }

  void upload(void* target, const void* host, std::size_t bytes) override {
    own_->upload(target, host, bytes);
  }
  void download(void* host, const void* source, std::size_t bytes) override {
    own_->download(host, source, bytes);
  }
  void copy(void* target, const void* source, std::size_t bytes) override {
    own_->copy(target, source, bytes);
  }
  void fill(void* target, std::uint8_t byte, std::size_t bytes) override {
    own_->fill(target, byte, bytes);
  }
  void synchronise() override { own_->synchronise(); }
  std::vector<double> time_each(std::size_t count,
                                const std::function<void(std::size_t)>& queue) override {
    return own_->time_each(count, queue);
  }

 private:
  void run_timed(std::span<const Step> steps) {
    std::vector<Cost> costs(steps.size());
    std::ranges::transform(steps, costs.begin(), cost_of, &Step::op);
    meter_.run_timed(*own_, steps, costs, [&](std::size_t step) { own_->run(steps[step].op); });
  }

  MeteredDevice& meter_;
  std::unique_ptr<Stream> own_;
};

std::unique_ptr<Stream> MeteredDevice::make_stream(const StreamOptions& options) {
  return std::make_unique<MeteredStream>(*this, options);
}

Device& MeteredDevice::back_end_of(Device& device) {
  auto* meter = dynamic_cast<MeteredDevice*>(&device);
  return meter == nullptr ? device : meter->back_end_;
}

Buffer MeteredDevice::allocate(std::size_t bytes) {
  const Buffer buffer = back_end_.allocate(bytes);
  const std::shared_ptr<void> metered(buffer.as<void>(), [buffer = buffer,
                                                          memory = memory_](void* start) mutable {
    const Buffer freed = std::move(buffer);  // Now: a weak pointer may keep this function alive.
    const std::lock_guard lock(memory->mutex);
    memory->held -= freed.bytes();
    if (freed.bytes() > 0) memory->buffers.erase(start);
  });
  const std::lock_guard lock(memory_->mutex);
  memory_->held += bytes;
  memory_->peak = std::max<std::size_t>(memory_->peak, memory_->held);
  if (bytes > 0) memory_->buffers[metered.get()] = metered;
  return {metered, bytes};
}

Buffer MeteredDevice::buffer_at(const void* address) {
  const std::lock_guard lock(memory_->mutex);
  const auto found = memory_->buffers.lower_bound(address);
  return {found == memory_->buffers.end() ? nullptr : found->second.lock(), 0};
}

void MeteredDevice::begin_profile(std::size_t most_events) {
  ThreadTrace::of_this_thread();
  profiling_ = true;
  room_for_ops_ = room_for_ranges_ = most_events;
  began_ = std::chrono::steady_clock::now();
}

double MeteredDevice::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
}

void MeteredDevice::push_range(const char* name) {
  back_end_.push_range(name);
  if (!profiling_) return;
  ThreadTrace& thread = ThreadTrace::of_this_thread();
  thread.open.push_back({.name = name, .thread = thread.number, .start = now()});
}

void MeteredDevice::pop_range() {
  back_end_.pop_range();
  if (!profiling_) return;
  std::vector<TraceEvent>& open = ThreadTrace::of_this_thread().open;
  TraceEvent event = std::move(open.back());
  open.pop_back();
  event.seconds = now() - event.start;
  const std::lock_guard lock(mutex_);
  if (room_for_ranges_ == 0) {
    ++profile_.dropped;
    return;
  }
  --room_for_ranges_;
  profile_.events.push_back(std::move(event));
}

/// Only the steps' durations are known, so the trace lays them end to end from the first's start.
void MeteredDevice::run_timed(Stream& stream, std::span<const Step> steps,
                              std::span<const Cost> costs,
                              const std::function<void(std::size_t)>& queue) {
  const double queued = now();
  const std::vector<double> seconds = stream.time_each(steps.size(), [&](std::size_t step) {
    const NamedRange layer(back_end_, steps[step].layer);
    queue(step);
  });
  const double ended = now();
  const int thread = ThreadTrace::of_this_thread().number;
  const std::lock_guard lock(mutex_);
  double start = queued;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    profile_.ops[name_of(step.op)] += {1, seconds[index], costs[index]};
    if (room_for_ops_ == 0) {
      ++profile_.dropped;
      continue;
    }
    --room_for_ops_;
    const double length = std::min(seconds[index], ended - start);
    profile_.events.push_back(
        {step.layer == nullptr ? "" : step.layer, name_of(step.op), thread, start, length});
    start += length;
  }
}

}  // namespace fedbench
