#include "suites/score/link_timer.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "mpi/message.hpp"

namespace fedbench::score {

LinkTimer::LinkTimer(const World& world, Collectives& collectives, Stream& stream,
                     std::size_t bytes)
    : world_(world),
      collectives_(collectives),
      rounds_(link_rounds(world.hosts())),
      sent_(stream.device().allocate(bytes)),
      received_(stream.device().allocate(bytes)),
      least_seconds_(rounds_.size(), std::numeric_limits<double>::infinity()) {
  // Pages that were never written are all one page of zeros, which stays in the cache.
  stream.fill(sent_.as(), 1, bytes);
  stream.synchronise();
}

void LinkTimer::exchange(int peer, std::size_t bytes) {
  collectives_.exchange_on_device(std::array{Send{peer, {sent_.as(), bytes}}},
                                  std::array{Receive{peer, {received_.as(), bytes}}});
}

void LinkTimer::pass() {
  const int rank = world_.rank();
  for (std::size_t round = 0; round < rounds_.size(); ++round) {
    world_.barrier();
    for (const Link& link : rounds_[round]) {
      if (link.first != rank && link.second != rank) continue;
      const int peer = link.first + link.second - rank;
      // A rank that slept in the barrier leaves it late, and its peer must not time that.
      exchange(peer, 1);
      const Stopwatch stopwatch;
      exchange(peer, sent_.bytes());
      least_seconds_[round] = std::min(least_seconds_[round], stopwatch.elapsed().count());
    }
  }
  world_.barrier();
}

std::vector<Link> LinkTimer::links() const {
  const std::vector<std::vector<double>> seconds = gather(world_, least_seconds_);
  std::vector<Link> links;
  for (std::size_t round = 0; round < rounds_.size(); ++round) {
    for (Link link : rounds_[round]) {
      // A send may end while its bytes are still on their way, so only the slower end has seen all.
      link.rate = static_cast<double>(sent_.bytes()) /
                  std::max(seconds[link.first][round], seconds[link.second][round]);
      links.push_back(link);
    }
  }
  return links;
}

}  // namespace fedbench::score
