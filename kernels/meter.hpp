// Counts a run's FLOPs and device memory and, when profiling, records when each op ran.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace fedbench {

struct TraceEvent {
  std::string name;
  std::string_view op;  ///< Empty for a range. An op's `name` is its layer's, if it has one.
  int thread = 0;       ///< The trace's row; 0 is the thread that called begin_profile.
  double start = 0;     ///< Seconds since the profile began.
  double seconds = 0;
};

struct OpTotal {
  std::int64_t calls = 0;
  double seconds = 0;
  Cost cost;

  void operator+=(const OpTotal& other) {
    calls += other.calls;
    seconds += other.seconds;
    cost = {cost.flops + other.cost.flops, cost.bytes + other.cost.bytes};
  }
};

struct Profile {
  std::vector<TraceEvent> events;
  std::int64_t dropped = 0;                 ///< Events past the limit.
  std::map<std::string_view, OpTotal> ops;  ///< Totals by op, dropped events included.
};

/// Wraps a back end, which must outlive it, and measures its work. It changes no result.
class MeteredDevice final : public Device {
 public:
  explicit MeteredDevice(Device& back_end) : back_end_(back_end) {}

  [[nodiscard]] const DeviceInfo& info() const override { return back_end_.info(); }
  Buffer allocate(std::size_t bytes) override;
  Buffer allocate_host(std::size_t bytes) override { return back_end_.allocate_host(bytes); }
  Buffer buffer_at(const void* address) override;
  void wait_for(void* stream) override { back_end_.wait_for(stream); }
  void push_range(const char* name) override;
  void pop_range() override;

  /// Returns the FLOPs of the ops queued since the last call, and resets the count.
  double take_flops() { return flops_.exchange(0); }
  /// The peak of the memory held in buffers, not counting a back end's own workspace.
  [[nodiscard]] std::size_t peak_bytes() const { return memory_->peak; }

  /// Starts timing every op, and keeps up to `most_events` ops and as many ranges. Programs then
  /// run synchronously, step by step, with no CUDA graph. Call it before any stream is opened.
  void begin_profile(std::size_t most_events);
  /// Read the profile only while no other thread uses the device.
  [[nodiscard]] const Profile& profile() const { return profile_; }

  /// The back end inside a MeteredDevice, or any other device itself.
  static Device& back_end_of(Device& device);

 private:
  class MeteredStream;
  struct Memory {
    std::mutex mutex;
    std::size_t held = 0;
    std::map<const void*, std::weak_ptr<void>, std::greater<>> buffers;  ///< By their start.
    std::atomic<std::size_t> peak = 0;
  };

  std::unique_ptr<Stream> make_stream(const StreamOptions& options) override;
  void run_timed(Stream& stream, std::span<const Step> steps, std::span<const Cost> costs,
                 const std::function<void(std::size_t)>& queue);
  [[nodiscard]] double now() const;

  Device& back_end_;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();  ///< Buffers may outlive this.
  std::atomic<double> flops_ = 0;

  bool profiling_ = false;
  std::chrono::steady_clock::time_point began_;
  std::mutex mutex_;
  std::size_t room_for_ops_ = 0;
  std::size_t room_for_ranges_ = 0;
  Profile profile_;
};

}  // namespace fedbench
