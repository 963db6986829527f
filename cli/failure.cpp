#include "cli/failure.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <thread>

#include "core/error.hpp"
#include "core/terminal_text.hpp"
#include "runtime/checkpointer.hpp"

namespace fedbench {
namespace {

constexpr Seconds kWaitForAll{3};
/// A rank's time to report. It is longer than a message takes, so the lowest failing rank is first.
constexpr Seconds kTurn{0.02};
/// If the rank whose turn it is has not ended the run by then, it is stuck.
constexpr Seconds kWaitForAbort{60};

template <class Done>
bool happens_within(Seconds limit, Done done) {
  const Stopwatch stopwatch;
  while (!done()) {
    if (stopwatch.elapsed() > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

bool finishes_within(Seconds limit, std::vector<MPI_Request>& requests) {
  return happens_within(limit, [&requests] {
    int done = 0;
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
    return done != 0;
  });
}

}  // namespace

Failure failure_of(const std::exception& error) {
  if (dynamic_cast<const CheckFailed*>(&error) != nullptr)
    return {ExitCode::check_failed, error.what()};
  if (dynamic_cast<const InputError*>(&error) != nullptr)
    return {ExitCode::bad_input, error.what()};
  if (dynamic_cast<const Interrupted*>(&error) != nullptr)
    return {ExitCode::interrupted, error.what()};
  const bool memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return {ExitCode::failure, memory ? "out of memory" : error.what()};
}

void print_error(std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("fedbench: {}\n", printable(message)).c_str(), stderr);
}

FailureChannel::FailureChannel(const World& world) : world_(world) {
  MPI_Comm_dup(MPI_COMM_WORLD, &channel_);
}

bool FailureChannel::all_ranks_fail() const {
  std::vector<MPI_Request> barrier(1);
  MPI_Ibarrier(channel_, barrier.data());
  return finishes_within(kWaitForAll, barrier);
}

void FailureChannel::wait_for_turn() const {
  const auto taken = [this] {
    int arrived = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, channel_, &arrived, MPI_STATUS_IGNORE);
    return arrived != 0;
  };
  if (happens_within(kTurn * world_.rank(), taken)) std::this_thread::sleep_for(kWaitForAbort);
  std::vector<MPI_Request> notices(world_.size());
  for (int rank = 0; rank < world_.size(); ++rank) {
    MPI_Isend(nullptr, 0, MPI_BYTE, rank, 0, channel_, &notices[rank]);
  }
  finishes_within(kTurn, notices);
}

}  // namespace fedbench
