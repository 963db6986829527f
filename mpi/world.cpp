#include "mpi/world.hpp"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "core/error.hpp"
#include "mpi/launcher.hpp"
#include "mpi/message.hpp"

namespace fedbench {
namespace {

/// MPI counts in `int`, so a message goes in pieces. A short piece also ends before the wait for it
/// has begun to pause for long.
constexpr std::size_t kPieceBytes = std::size_t{4} << 20;

/// Calls `each(start, count)` for consecutive pieces of `values`.
template <class T, class Each>
void in_pieces(std::span<T> values, Each each) {
  constexpr std::size_t kPiece = kPieceBytes / sizeof(T);
  for (std::size_t first = 0; first < values.size(); first += kPiece) {
    each(values.data() + first, static_cast<int>(std::min(kPiece, values.size() - first)));
  }
}

void wait_for(MPI_Request& request, Seconds deadline, std::string_view what) {
  // One test moves only a few fragments of a message, so a poll is a burst of them.
  constexpr int kTestsInAPoll = 256;
  const auto done = [&request] {
    int flag = 0;
    for (int test = 0; test < kTestsInAPoll && flag == 0; ++test) {
      MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    }
    return flag != 0;
  };
  wait_until(done, deadline, what);
}

/// Runs the non-blocking call `start(request)` to its end.
template <class Start>
void complete(Seconds deadline, std::string_view what, Start start) {
  MPI_Request request = MPI_REQUEST_NULL;
  start(&request);
  wait_for(request, deadline, what);
}

template <class T>
void sum_over_ranks(std::span<T> values, MPI_Datatype type, Seconds deadline) {
  in_pieces(values, [&](T* piece, int count) {
    complete(deadline, "an all-reduce", [&](MPI_Request* request) {
      MPI_Iallreduce(MPI_IN_PLACE, piece, count, type, MPI_SUM, MPI_COMM_WORLD, request);
    });
  });
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof(set), &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

/// Each CPU is divided evenly among the node's ranks that may run on it.
int share_of(const std::vector<int>& cpus, MPI_Comm node) {
  std::vector<int> users(CPU_SETSIZE);
  for (const int cpu : cpus) users[cpu] = 1;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, node);
  double share = 1e-6;  // So that thirds which sum to a whole number round down to it.
  for (const int cpu : cpus) share += 1.0 / users[cpu];
  return std::max(1, static_cast<int>(share));
}

void start_mpi() {
  const HiddenJobStep hidden;
  // A lone Open MPI rank would start a daemon, which serves only to spawn more ranks.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // It would also share one folder with all lone ranks, which one removes while another makes it.
  if (!was_launched()) setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
}

enum class Outcome : std::uint8_t { done, bad_input, check_failed };

}  // namespace

World::World() : affinity_(allowed_cpus()) {
  start_mpi();
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);

  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &local_rank_);
  MPI_Comm_size(node, &local_size_);
  fair_cores_ = share_of(affinity_, node);
  MPI_Comm_free(&node);
}

World::~World() { MPI_Finalize(); }

std::string World::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version(text.data());
  return version.substr(0, version.find_first_of(",\n"));
}

void World::abort(int exit_code) {
  MPI_Abort(MPI_COMM_WORLD, exit_code);
  std::_Exit(exit_code);
}

void World::barrier() const {
  complete(deadline_, "a barrier",
           [](MPI_Request* request) { MPI_Ibarrier(MPI_COMM_WORLD, request); });
}

void World::broadcast(std::span<std::byte> bytes, int root) const {
  in_pieces(bytes, [&](std::byte* piece, int count) {
    complete(deadline_, "a broadcast", [&](MPI_Request* request) {
      MPI_Ibcast(piece, count, MPI_BYTE, root, MPI_COMM_WORLD, request);
    });
  });
}

std::string World::broadcast_text(std::string text, int root) const {
  std::size_t length = text.size();
  broadcast(std::as_writable_bytes(std::span(&length, 1)), root);
  text.resize(length);
  broadcast(std::as_writable_bytes(std::span(text)), root);
  return text;
}

std::vector<std::string> World::all_gather(std::string_view mine) const {
  std::vector<std::int64_t> left(size_);
  left[rank_] = static_cast<std::int64_t>(mine.size());
  sum(left);

  const std::int64_t piece = std::min<std::int64_t>(kPieceBytes, INT_MAX / size_);
  std::vector<std::string> all(size_);
  std::vector<int> counts(size_);
  std::vector<int> starts(size_ + 1);
  std::string pieces;
  while (std::ranges::max(left) > 0) {
    for (int rank = 0; rank < size_; ++rank) {
      counts[rank] = static_cast<int>(std::min(left[rank], piece));
      starts[rank + 1] = starts[rank] + counts[rank];
      left[rank] -= counts[rank];
    }
    pieces.resize(starts.back());
    complete(deadline_, "an all-gather", [&](MPI_Request* request) {
      MPI_Iallgatherv(mine.data(), counts[rank_], MPI_BYTE, pieces.data(), counts.data(),
                      starts.data(), MPI_BYTE, MPI_COMM_WORLD, request);
    });
    mine.remove_prefix(counts[rank_]);
    for (int rank = 0; rank < size_; ++rank) all[rank].append(pieces, starts[rank], counts[rank]);
  }
  return all;
}

void World::sum(std::span<std::int64_t> values) const {
  sum_over_ranks(values, MPI_INT64_T, deadline_);
}

void World::sum(std::span<float> values) const { sum_over_ranks(values, MPI_FLOAT, deadline_); }

void World::exchange(std::span<const Send> sends, std::span<const Receive> receives) const {
  std::vector<MPI_Request> requests;
  for (const Receive& receive : receives) {
    in_pieces(receive.bytes, [&](std::byte* piece, int count) {
      MPI_Irecv(piece, count, MPI_BYTE, receive.rank, 0, MPI_COMM_WORLD, &requests.emplace_back());
    });
  }
  for (const Send& send : sends) {
    in_pieces(send.bytes, [&](const std::byte* piece, int count) {
      MPI_Isend(piece, count, MPI_BYTE, send.rank, 0, MPI_COMM_WORLD, &requests.emplace_back());
    });
  }
  for (MPI_Request& request : requests) wait_for(request, deadline_, "a move between ranks");
}

void World::together(const std::function<void()>& work) const {
  Outcome outcome = Outcome::done;
  std::string text;
  try {
    work();
  } catch (const InputError& error) {
    outcome = Outcome::bad_input;
    text = error.what();
  } catch (const CheckFailed& error) {
    outcome = Outcome::check_failed;
    text = error.what();
  }
  for (const auto& [theirs, message] : gather(*this, std::pair(outcome, text))) {
    if (theirs == Outcome::bad_input) throw InputError(message);
    if (theirs == Outcome::check_failed) throw CheckFailed(message);
  }
}

}  // namespace fedbench
