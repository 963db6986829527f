#include "runtime/signals.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "core/error.hpp"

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

void guard_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // It takes the lowest number.
  }
}

void catch_stop_signals() {
  handle(SIGALRM, exit_unless_begun);
  for (const int signal : {SIGUSR1, SIGUSR2, SIGTERM, SIGXCPU}) handle(signal, note_stop);
  // Under nohup it is ignored, and the run is to go on.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) handle(SIGHUP, note_stop);
  // Nor does a run end when nobody reads its progress any more.
  handle(SIGPIPE, SIG_IGN);
  handle(SIGINT, note_stop, SA_RESETHAND);
  // A write past `ulimit -f` is then an error like a full disk's.
  handle(SIGXFSZ, SIG_IGN);
}

StopSignals::StopSignals() {
  stop_received = false;
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals.at(i), nullptr, &before_.at(i));
    handle(kSignals.at(i), [](int /*signal*/) { stop_received = true; });
  }
}

StopSignals::~StopSignals() {
  for (std::size_t i = 0; i < kSignals.size(); ++i)
    sigaction(kSignals.at(i), &before_.at(i), nullptr);
}

void work_begins() { has_begun = true; }

bool stop_requested() { return stop_received; }

}  // namespace fedbench
