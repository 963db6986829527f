#include "mpi/session.hpp"

#include <mpi.h>

#include <cstdlib>
#include <stdexcept>

#include "mpi/launcher.hpp"
#include "mpi/lock.hpp"

namespace fedbench {
namespace {

bool is_running() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended == 0;
}

}  // namespace

MpiSession::MpiSession() {
  int started = 0;
  MPI_Initialized(&started);
  if (!is_running()) throw std::logic_error("MPI has been finalised, and cannot start again");
  if (started != 0) return;
  const HiddenJobStep hidden;
  // A lone Open MPI rank would start a daemon, which serves only to spawn more ranks.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // It would also share one folder with all lone ranks, which one removes while another makes it.
  if (!was_launched()) setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  is_owner_ = true;
}

MpiSession::~MpiSession() {
  if (is_owner_ && is_running()) MPI_Finalize();
}

Communicator::Communicator() {
  const std::lock_guard lock(mpi_mutex());
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &own);
  handle_ = MPI_Comm_c2f(own);
}

Communicator::~Communicator() {
  const std::lock_guard lock(mpi_mutex());
  if (!is_running()) return;
  MPI_Comm own = MPI_Comm_f2c(handle_);
  MPI_Comm_free(&own);
}

}  // namespace fedbench
