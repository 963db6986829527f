#include "cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "cli/failure.hpp"

namespace fedbench {
namespace {

constexpr unsigned kSecondsToBegin = 5;

std::atomic<bool> stop_received = false;
std::atomic<bool> has_begun = false;

void note_stop(int /*signal*/) {
  if (!stop_received.exchange(true)) alarm(kSecondsToBegin);
}

void exit_unless_begun(int /*signal*/) {
  if (has_begun) return;
  constexpr std::string_view kMessage = "fedbench: stopped by a signal before any work was done\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(static_cast<int>(ExitCode::interrupted));
}

void handle(int signal, void (*handler)(int), unsigned flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESTART | flags);
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_stop_signals() {
  handle(SIGALRM, exit_unless_begun);
  handle(SIGUSR1, note_stop);
  handle(SIGTERM, note_stop);
  handle(SIGINT, note_stop, SA_RESETHAND);
  // A write past `ulimit -f` is then an error like a full disk's.
  handle(SIGXFSZ, SIG_IGN);
}

void work_begins() { has_begun = true; }

bool stop_requested() { return stop_received; }

}  // namespace fedbench
