// Waiting for other ranks without spinning a core, and not for ever.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string_view>
#include <thread>

namespace fedbench {

using Seconds = std::chrono::duration<double>;

class Stopwatch {
 public:
  [[nodiscard]] Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

inline void require_within(Seconds waited, Seconds deadline, std::string_view what) {
  if (waited <= deadline) return;
  throw std::runtime_error(
      fmt::format("{} did not end within the deadline of {:g} s. The rank that it waited for has a "
                  "heartbeat: its work hangs, or needs a longer run.deadline_seconds",
                  what, deadline.count()));
}

/// Polls `done`. A transfer only advances while it is polled, so for 1 ms there is no sleep; later
/// sleeps are 1% of the time waited so far, and so add about 1% to it.
template <class Done>
void wait_until(Done done, Seconds deadline, std::string_view what) {
  constexpr Seconds kEager{1e-3};
  constexpr Seconds kLongestPause{5e-3};
  const Stopwatch stopwatch;
  while (!done()) {
    const Seconds waited = stopwatch.elapsed();
    require_within(waited, deadline, what);
    if (waited < kEager) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(waited / 100, kLongestPause));
    }
  }
}

}  // namespace fedbench
