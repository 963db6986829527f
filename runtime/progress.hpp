// How far a run has come and how long it has left: a bar on a terminal, plain lines in a log.
#pragma once

#include <chrono>
#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>

namespace fedbench {

/// Any thread may call it. Every rank has one, and only rank 0's prints.
class Progress {
 public:
  using Clock = std::chrono::steady_clock;

  /// Prints nothing if `output` is null.
  explicit Progress(std::FILE* output = nullptr);
  /// Leaves an unfinished bar on its own line, ahead of the error that cut it short.
  ~Progress();

  /// Starts a stage, such as "round 2 of 3", of `work` units, and ends the one before it. `later`
  /// is the work expected after it, in the same units, for the time left in the whole run.
  void begin(std::string_view stage, double work, double later = 0);
  /// Counts `work` more units of this stage as done.
  void advance(double work);
  /// Counts a further fraction of this stage's work as done.
  void advance_share(double share) { advance(share * work_); }
  /// Ends the stage, and takes the bar off the screen.
  void end();
  /// A line that stays.
  void say(std::string_view line);

 private:
  [[nodiscard]] std::string status() const;
  void show(std::string_view kept_line);

  std::mutex mutex_;
  std::FILE* output_;
  bool terminal_;
  std::string stage_;
  double work_ = 0;
  double done_ = 0;
  double later_ = 0;
  Clock::time_point began_;
  Clock::time_point shown_;
  Clock::time_point logged_;  ///< When the last stage that has its lines began.
  int stages_ = 0;
  bool brief_ = false;  ///< This stage has no lines, unless it is slow.
};

}  // namespace fedbench
