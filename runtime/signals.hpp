// SIGUSR1, SIGTERM and SIGINT ask a run to save a checkpoint and stop.
#pragma once

#include <array>
#include <csignal>

namespace fedbench {

/// A run that has not begun within a few seconds of one has nothing to save, and exits at once. A
/// second Ctrl-C ends the process as usual.
void catch_stop_signals();
/// For a run within another program: while it lives, those signals only ask for a stop, and never
/// end the process. It then gives them back to their handlers.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1};
  std::array<struct sigaction, kSignals.size()> before_{};
};

/// After this call there is work to save, and the run decides when to exit.
void work_begins();
/// Any thread may ask.
bool stop_requested();

/// If one was closed, the next file to be opened would get its number, and all that is printed.
void guard_standard_streams();

}  // namespace fedbench
