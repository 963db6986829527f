#include "runtime/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "core/number_text.hpp"
#include "core/terminal_text.hpp"

namespace fedbench {
namespace {

using namespace std::chrono_literals;

constexpr auto kBarInterval = 100ms;
constexpr auto kLogInterval = 15s;
constexpr int kBarWidth = 16;
/// After so many, quick stages are logged only once in kLogInterval.
constexpr int kStagesAlwaysLogged = 100;

/// A longer line would wrap, and could not be drawn over.
std::size_t usable_columns(std::FILE* terminal) {
  winsize size{};
  ioctl(fileno(terminal), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col - 1 : 79;
}

double seconds_since(Progress::Clock::time_point start) {
  return std::chrono::duration<double>(Progress::Clock::now() - start).count();
}

}  // namespace

Progress::Progress(std::FILE* output)
    : output_(output), terminal_(output != nullptr && isatty(fileno(output)) == 1) {}

Progress::~Progress() {
  if (terminal_ && !stage_.empty()) std::fputc('\n', output_);
}

void Progress::begin(std::string_view stage, double work, double later) {
  end();
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
  work_ = work;
  done_ = 0;
  later_ = later;
  began_ = Clock::now();
  brief_ = ++stages_ > kStagesAlwaysLogged && began_ - logged_ < kLogInterval;
  if (!brief_) logged_ = began_;
  show(terminal_ || brief_ ? "" : stage_);
}

void Progress::advance(double work) {
  const std::scoped_lock lock(mutex_);
  done_ = std::min(done_ + work, work_);
  if (stage_.empty() || Clock::now() - shown_ < (terminal_ ? kBarInterval : kLogInterval)) return;
  show(terminal_ ? "" : status());
}

void Progress::end() {
  const std::scoped_lock lock(mutex_);
  if (stage_.empty()) return;
  const double seconds = seconds_since(began_);
  std::string line = fmt::format("{}: done in {}", stage_, format_duration(seconds));
  if (later_ > 0 && work_ > 0) {
    line += fmt::format(", about {} left", format_duration(seconds * later_ / work_));
  }
  stage_.clear();
  show(brief_ && later_ > 0 && seconds < 1 ? "" : line);
}

void Progress::say(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  show(printable(line));
}

std::string Progress::status() const {
  const double share = work_ > 0 ? done_ / work_ : 0;
  const std::string filled(static_cast<std::size_t>(share * kBarWidth), '#');
  const std::string bar = terminal_ ? fmt::format("[{:-<{}}] ", filled, kBarWidth) : "";
  std::string text = fmt::format("{}: {}{}%", stage_, bar, static_cast<int>(100 * share));
  if (done_ > 0) {
    const double left = seconds_since(began_) * (work_ - done_ + later_) / done_;
    text += fmt::format(", about {} left", format_duration(left));
  }
  return text;
}

void Progress::show(std::string_view kept_line) {
  shown_ = Clock::now();
  if (output_ == nullptr) return;
  std::string text = terminal_ ? "\r\x1B[K" : "";
  if (!kept_line.empty()) text += fmt::format("{}\n", kept_line);
  if (terminal_ && !stage_.empty()) text += status().substr(0, usable_columns(output_));
  std::fputs(text.c_str(), output_);
  std::fflush(output_);
}

}  // namespace fedbench
