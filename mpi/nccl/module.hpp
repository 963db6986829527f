// NCCL's entry point in the module that is loaded at run time. It names no type of NVIDIA's, and
// reaches MPI only through the functions that it is given.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "mpi/collectives.hpp"

namespace fedbench {

struct NcclSetup {
  Device* device;  ///< A GPU that no other rank uses.
  int rank;
  int ranks;
  Seconds deadline;
  Seconds start_deadline;               ///< The time for initialisation and the first connections.
  std::function<bool(bool)> all_agree;  ///< It is also a barrier.
  std::function<void(std::span<std::byte>)> broadcast_from_rank_0;
};

}  // namespace fedbench

/// New collectives that the caller owns, already connected. Every rank calls it. It may throw on
/// some ranks only, but not before it has called each of the setup's functions as the others do.
extern "C" fedbench::Collectives* fedbench_open_nccl(const fedbench::NcclSetup& setup);
