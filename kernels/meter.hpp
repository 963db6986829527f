// What a run's work on its device adds up to and, for a profile, when each part of it ran.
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
  int lane = 0;         ///< 0 is the thread that made the meter.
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
  std::map<std::string_view, OpTotal> ops;  ///< Of all calls, dropped or not.
};

/// Stands in front of a back end, which must outlive it. It changes no result.
class MeteredDevice final : public Device {
 public:
  explicit MeteredDevice(Device& back_end) : back_end_(back_end) {}

  [[nodiscard]] const DeviceInfo& info() const override { return back_end_.info(); }
  Buffer allocate(std::size_t bytes) override;
  Buffer allocate_host(std::size_t bytes) override { return back_end_.allocate_host(bytes); }
  void push_range(const char* name) override;
  void pop_range() override;

  /// Of the ops queued since the last call.
  double take_flops() { return flops_.exchange(0); }
  /// The most that buffers have held at once. A back end's own workspace is not in it.
  [[nodiscard]] std::size_t peak_bytes() const { return memory_->peak; }

  /// From now on it times every op, waits for it, and keeps so many ops and as many ranges.
  /// Programs then run step by step, with no CUDA graph. No stream may be open yet.
  void begin_profile(std::size_t most_events);
  /// No other thread may be at work.
  [[nodiscard]] const Profile& profile() const { return profile_; }

  /// For code that must have the back end's own streams.
  static Device& back_end_of(Device& device);

 private:
  class MeteredStream;
  struct Memory {
    std::mutex mutex;
    std::size_t held = 0;
    std::atomic<std::size_t> peak = 0;
  };

  std::unique_ptr<Stream> make_stream(const StreamOptions& options) override;
  void run_timed(Stream& stream, std::span<const Step> steps);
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
