// MPI runs at MPI_THREAD_SERIALIZED, since the heartbeat has a thread of its own. A higher level
// would make some libraries fall back to a slower network.
#pragma once

#include <mutex>

namespace fedbench {

/// Hold it around each call of MPI, and never while waiting for another rank.
inline std::timed_mutex& mpi_mutex() {
  static std::timed_mutex mutex;
  return mutex;
}

}  // namespace fedbench
