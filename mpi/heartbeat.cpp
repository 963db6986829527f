#include "mpi/heartbeat.hpp"

#include <fmt/ranges.h>
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <set>
#include <utility>

#include "core/terminal_text.hpp"
#include "mpi/circulant.hpp"
#include "mpi/lock.hpp"

namespace fedbench {
namespace {

/// Silence is counted in the thread's own ticks, not on the clock. A job that the scheduler
/// suspends as a whole therefore loses no rank.
constexpr int kTicksInTheLimit = 100;
constexpr int kTicksInABeat = 10;
/// EX_UNAVAILABLE. slurm/requeue.sh also knows the message by its first words.
constexpr int kLostRank = 69;
constexpr std::size_t kMaxHostsNamed = 8;

enum Tag : std::uint8_t { kBeat, kGoodbye };

std::vector<int> peers_of(int rank, int ranks) {
  std::set<int> peers{0};
  for (int other = 0; other < ranks && rank == 0; ++other) peers.insert(other);
  for (const auto& [skip, end] : circulant_steps(ranks))
    peers.insert({(rank + skip) % ranks, (rank + ranks - skip) % ranks});
  peers.erase(rank);
  return {peers.begin(), peers.end()};
}

/// Such as "ranks 2, 3 on node7, rank 4 on node8".
std::string ranks_by_host(const std::vector<int>& ranks, const std::vector<std::string>& hosts) {
  std::map<std::string, std::vector<int>> of_host;
  for (const int rank : ranks) of_host[hosts[rank]].push_back(rank);
  std::vector<std::string> parts;
  for (const auto& [host, own] : of_host) {
    if (parts.size() == kMaxHostsNamed) {
      parts.push_back(fmt::format("and {} more hosts", of_host.size() - kMaxHostsNamed));
      break;
    }
    parts.push_back(
        fmt::format("rank{} {} on {}", own.size() > 1 ? "s" : "", fmt::join(own, ", "), host));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

Heartbeat::Heartbeat(int rank, std::vector<std::string> hosts)
    : rank_(rank),
      hosts_(std::move(hosts)),
      peers_(peers_of(rank, static_cast<int>(hosts_.size()))) {
  for (const int peer : peers_) silent_ticks_[peer] = 0;
  thread_ = std::thread([this] { watch(); });
}

Heartbeat::~Heartbeat() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Heartbeat::set_limit(Seconds limit) {
  {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    for (auto& [peer, ticks] : silent_ticks_) ticks = 0;
  }
  changed_.notify_one();
}

void Heartbeat::watch() {
  constexpr Seconds kPollForGoodbyes{0.002};
  std::unique_lock lock(mutex_);
  bool said_goodbye = false;
  Stopwatch since_tick;
  for (int ticks = 0; !said_goodbye || !silent_ticks_.empty();) {
    const Seconds tick = limit_ / kTicksInTheLimit;
    if (!stopping_ || said_goodbye) changed_.wait_for(lock, stopping_ ? kPollForGoodbyes : tick);
    const bool is_due = since_tick.elapsed() >= tick;
    if (is_due) {
      since_tick = {};
      for (auto& [peer, silent] : silent_ticks_) ++silent;
    }
    // A call that hangs on a frozen peer may never give the lock back. Its time is silence too.
    const std::unique_lock calling(mpi_mutex(), tick);
    if (calling) {
      if (stopping_ && !std::exchange(said_goodbye, true)) send_to_peers(kGoodbye);
      if (!stopping_ && is_due && ++ticks % kTicksInABeat == 0) send_to_peers(kBeat);
      listen();
    }
    end_if_silent(calling.owns_lock());
  }
}

void Heartbeat::send_to_peers(int tag) const {
  for (const int peer : peers_) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, peer, tag, MPI_Comm_f2c(channel_.handle()), &request);
    MPI_Request_free(&request);
  }
}

/// Messages move only during calls of MPI, and a probe need not look at the network each time.
void Heartbeat::listen() {
  constexpr int kFruitlessProbes = 32;
  MPI_Comm channel = MPI_Comm_f2c(channel_.handle());
  for (int fruitless = 0; fruitless < kFruitlessProbes; ++fruitless) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, channel, &arrived, &status);
    if (arrived == 0) continue;
    MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, channel, MPI_STATUS_IGNORE);
    silent_ticks_[status.MPI_SOURCE] = 0;
    if (status.MPI_TAG == kGoodbye) silent_ticks_.erase(status.MPI_SOURCE);
    fruitless = 0;
  }
}

/// Rank 0 hears from all, so it speaks first. The others wait half as long again, each a little
/// longer than the one before, since a rank that is cut off would blame the healthy ones.
void Heartbeat::end_if_silent(bool may_call_mpi) const {
  const int patience =
      rank_ == 0 ? kTicksInTheLimit : kTicksInTheLimit * 3 / 2 + std::min(rank_, 30);
  if (std::ranges::none_of(silent_ticks_, [&](auto peer) { return peer.second >= patience; }))
    return;
  std::vector<int> missing;
  for (const auto& [peer, ticks] : silent_ticks_) {
    if (ticks >= kTicksInTheLimit / 2) missing.push_back(peer);
  }
  const std::string message = fmt::format(
      "no heartbeat from {} has reached rank {} on {} within run.heartbeat_seconds ({:g}): a "
      "process or host has frozen, or a link is cut. --resume goes on from the last checkpoint.",
      ranks_by_host(missing, hosts_), rank_, hosts_[rank_], limit_.count());
  std::fputs(fmt::format("fedbench: {}\n", printable(message)).c_str(), stderr);
  if (may_call_mpi) MPI_Abort(MPI_COMM_WORLD, kLostRank);
  std::_Exit(kLostRank);
}

}  // namespace fedbench
