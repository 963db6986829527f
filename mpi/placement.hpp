// Which rank runs which job. Every rank works out the same answer, so nothing is sent.
#pragma once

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

/// The rank of each job. JobCost::rank wins if it is set. With as many ranks as clients, rank i
/// runs client i. Other jobs go longest first: to a rank that has the client's data already, if
/// that rank stays within an even share of the work, and otherwise to the least loaded rank.
std::vector<int> place_jobs(std::span<const JobCost> jobs, int clients, int ranks);

}  // namespace fedbench
