// SIGUSR1, SIGTERM and SIGINT ask a run to save a checkpoint and stop.
#pragma once

namespace fedbench {

/// Catches them from its making on. A run that has not begun within a few seconds of one has
/// nothing to save, and exits at once. A second Ctrl-C ends the process as usual.
class StopSignals {
 public:
  StopSignals();

  /// From now on there is work to save, and the run decides when to exit.
  static void work_begins();
  /// Any thread may ask.
  static bool received();
};

}  // namespace fedbench
