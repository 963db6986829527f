#include "mpi/failure_channel.hpp"

#include <mpi.h>

#include <thread>

#include "mpi/lock.hpp"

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
    const std::lock_guard lock(mpi_mutex());
    int done = 0;
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
    return done != 0;
  });
}

}  // namespace

bool FailureChannel::all_ranks_fail() const {
  std::vector<MPI_Request> barrier(1);
  {
    const std::lock_guard lock(mpi_mutex());
    MPI_Ibarrier(MPI_Comm_f2c(channel_.handle()), barrier.data());
  }
  return finishes_within(kWaitForAll, barrier);
}

void FailureChannel::wait_for_turn() const {
  const auto taken = [this] {
    const std::lock_guard lock(mpi_mutex());
    int arrived = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_Comm_f2c(channel_.handle()), &arrived, MPI_STATUS_IGNORE);
    return arrived != 0;
  };
  if (happens_within(kTurn * world_.rank(), taken)) std::this_thread::sleep_for(kWaitForAbort);
  std::vector<MPI_Request> notices(world_.size());
  for (int rank = 0; rank < world_.size(); ++rank) {
    const std::lock_guard lock(mpi_mutex());
    MPI_Isend(nullptr, 0, MPI_BYTE, rank, 0, MPI_Comm_f2c(channel_.handle()), &notices[rank]);
  }
  finishes_within(kTurn, notices);
}

}  // namespace fedbench
