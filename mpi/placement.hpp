// Which rank runs which job. Every rank works out the same answer, so nothing is sent.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

namespace fedbench {

/// The client of a job that belongs to none, such as a central baseline.
inline constexpr int kServer = -1;

/// The cost of one job: one model at one client.
struct JobCost {
  int client = kServer;
  double cost = 0;  ///< In any unit that is proportional to time.
  int rank = -1;    ///< The rank that holds the job's state and so must run it, or -1.
};

enum class Placement : std::uint8_t {
  /// As balance_jobs. With as many ranks as clients it is `by_client`, unless that is slower.
  balanced,
  /// A client's jobs go to rank client % ranks, and the server's fill the gaps.
  by_client,
};

/// The ranks that have each client's data.
using Homes = std::map<int, std::set<int>>;

/// The rank of each job. JobCost::rank wins if it is set. The others go longest first: to a home of
/// their client, if that rank stays within an even share of the work or no rank has less, and
/// otherwise to the least loaded rank, which becomes a home.
std::vector<int> balance_jobs(std::span<const JobCost> jobs, int ranks, Homes homes = {});

std::vector<int> place_jobs(std::span<const JobCost> jobs, int clients, int ranks,
                            Placement placement = Placement::balanced);

}  // namespace fedbench
