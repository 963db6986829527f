// SIGUSR1, SIGTERM and SIGINT ask a run to save a checkpoint and stop.
#pragma once

namespace fedbench {

/// A run that has not begun within a few seconds of one has nothing to save, and exits at once. A
/// second Ctrl-C ends the process as usual.
void catch_stop_signals();
/// After this call there is work to save, and the run decides when to exit.
void work_begins();
/// Any thread may ask.
bool stop_requested();

/// If one was closed, the next file to be opened would get its number, and all that is printed.
void guard_standard_streams();

}  // namespace fedbench
