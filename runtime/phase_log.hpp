// Where a rank's time goes and what it gets done, for the record's tables "timing", "timing_detail"
// and "work". docs/record.md defines them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "kernels/meter.hpp"
#include "mpi/world.hpp"
#include "record/record.hpp"

namespace fedbench {

/// The phase of "timing" that an activity is part of.
std::string_view phase_of(std::string_view activity);

/// The first of the consecutive rounds that share their rows with `round`. A run of few rounds on
/// few ranks has rows for each; beyond that, their number grows with the logarithm of the rounds.
int span_start(int round, int ranks);

/// The name of a client's range in a profile: "client 3", or "central".
std::string client_name(int client);

/// What one worker did within the current activity.
struct WorkDone {
  std::int64_t samples = 0;  ///< Trained on, once for each epoch.
  std::int64_t client_updates = 0;
  double seconds = 0;
  /// The part of those seconds that was evaluation, which counts as the phase "evaluate".
  double scoring_seconds = 0;
};

/// Activities follow one another with no gap, so a rank's seconds add up to its wall time. With a
/// device, the round and the activity are also ranges of the calling thread, for profilers.
class PhaseLog {
 public:
  /// The time until the first `enter` counts towards that activity.
  explicit PhaseLog(MeteredDevice* device = nullptr) : device_(device) {}
  explicit PhaseLog(const std::string& first_activity) { enter(first_activity); }
  PhaseLog(const PhaseLog&) = delete;
  PhaseLog& operator=(const PhaseLog&) = delete;
  ~PhaseLog() { close_ranges(); }

  void enter(const std::string& activity);
  [[nodiscard]] const std::string& current() const { return activity_; }
  /// What has not been flushed yet, such as the set-up, counts towards this round.
  void enter_round(int round);
  /// Adds to the bytes of the current activity.
  void count(std::size_t bytes) { count(activity_, bytes); }
  void count(const std::string& activity, std::size_t bytes) { totals_[activity].bytes += bytes; }
  /// Any thread may call it.
  void add(const WorkDone& work);

  /// Adds every rank's totals since the last call to the round's rows in rank 0's `measurements`.
  /// Every rank calls it.
  void flush(const World& world, Tables& measurements);
  /// Whether the round is the last of those that share their rows, and so needs a `flush`.
  [[nodiscard]] bool ends_span(const World& world) const;
  /// Ends the ranges, so that a profile has them.
  void close_ranges();

 private:
  struct Total {
    double seconds = 0;
    std::int64_t bytes = 0;
  };

  void book_time();
  void open_range(const std::string& name);

  MeteredDevice* device_ = nullptr;
  int open_ranges_ = 0;
  int round_ = 1;
  std::string activity_;
  Stopwatch since_;
  std::map<std::string, Total> totals_;
  std::mutex mutex_;
  WorkDone work_;
};

}  // namespace fedbench
