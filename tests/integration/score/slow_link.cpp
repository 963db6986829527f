// With SLOW_LINK set, the pairwise test's message from rank 0 to rank 2 is late. This MPI_Isend is
// found before the library's.
#include <mpi.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "suites/score/workload.hpp"

int MPI_Isend(const void* values, int count, MPI_Datatype type, int target, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  int rank = 0;
  PMPI_Comm_rank(ranks, &rank);
  if (rank == 0 && target == 2 && std::getenv("SLOW_LINK") != nullptr &&
      static_cast<std::size_t>(count) == fedbench::score::frozen_workload(false).link_bytes) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  return PMPI_Isend(values, count, type, target, tag, ranks, request);
}
