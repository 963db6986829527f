// NCCL over MPI_COMM_WORLD. Calls are queued on their streams like any other work, and ranks that
// disagree about one, which would hang the real library, stop with a fault. The communicator does
// not block: each call is in progress until it has been polled twice, and only then queues its
// work.
#include <mpi.h>
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <utility>

#include "mpi/lock.hpp"
#include "tests/support/cuda_host/stand_in/controls.hpp"
#include "tests/support/cuda_host/stand_in/device_memory.hpp"
#include "tests/support/cuda_host/stand_in/refusal.hpp"
#include "tests/support/cuda_host/stand_in/streams.hpp"

using namespace cuda_host;

struct StandInCommunicator {
  MPI_Comm mpi = MPI_COMM_NULL;
  int rank = 0;
  int ranks = 0;
  int gpu = current_gpu;
  int polls_left = 0;  ///< Until the call in progress has ended. Below 0, it never does.
  std::function<void()> on_ending;

  void begin(std::function<void()> work, bool hangs = false) {
    require(polls_left == 0, ncclInvalidUsage, "the last call is still in progress");
    polls_left = hangs ? -1 : 2;
    on_ending = std::move(work);
  }

  template <class T>
  [[nodiscard]] std::vector<T> gather(const T& mine) const {
    std::vector<T> all(ranks);
    const std::lock_guard lock(fedbench::mpi_mutex());
    MPI_Allgather(&mine, sizeof(T), MPI_BYTE, all.data(), sizeof(T), MPI_BYTE, mpi);
    return all;
  }
};

namespace {

template <class Body>
ncclResult_t nccl_call(Body body) {
  return answer(ncclUnhandledCudaError, body);
}

template <class Body>
ncclResult_t started(Body body) {
  const ncclResult_t result = nccl_call(body);
  return result == ncclSuccess ? ncclInProgress : result;
}

MPI_Datatype mpi_type(ncclDataType_t type) {
  return type == ncclInt64 ? MPI_INT64_T : type == ncclFloat32 ? MPI_FLOAT : MPI_UINT8_T;
}

/// One of a call's buffers, checked when the call is made and again when it runs.
class NcclBuffer {
 public:
  NcclBuffer(const void* data, std::size_t count, ncclDataType_t type, ncclComm_t communicator)
      : data_(data),
        bytes_(count * (type == ncclInt64     ? 8
                        : type == ncclFloat32 ? 4
                                              : 1)) {
    require(communicator != nullptr, ncclInvalidArgument, "no communicator");
    gpu_ = communicator->gpu;
    static_cast<void>(reach());
  }

  [[nodiscard]] std::byte* reach() const {
    return bytes_ == 0 ? nullptr : device_memory().reach(data_, bytes_, gpu_).data();
  }
  [[nodiscard]] int bytes() const { return static_cast<int>(bytes_); }
  [[nodiscard]] std::vector<std::byte> copy() const { return {reach(), reach() + bytes_}; }

 private:
  const void* data_;
  std::size_t bytes_;
  int gpu_ = 0;
};

enum Collective : std::uint8_t { all_reduce, all_gather, broadcast };

void enqueue_collective(std::array<int, 3> signature, ncclComm_t communicator, cudaStream_t stream,
                        const Task& task) {
  const Task checked = [=, group = *communicator] {
    if (std::ranges::count(group.gather(signature), signature) != group.ranks) {
      fault("the ranks disagree about a collective");
    }
    const std::lock_guard lock(fedbench::mpi_mutex());
    task();
  };
  communicator->begin([=] { enqueue(stream, checked); }, has_fault("nccl_connection_hangs"));
}

struct Transfer {
  bool sending;
  NcclBuffer buffer;
  int peer;
  ncclComm_t communicator;
  cudaStream_t stream;
};

thread_local int group_depth = 0;
thread_local std::vector<Transfer> grouped;

/// A send ends only once it is received, so transfers that ought to share a group hang without one.
void run_together(const std::vector<Transfer>& transfers) {
  const std::lock_guard lock(fedbench::mpi_mutex());
  std::vector<MPI_Request> requests(transfers.size());
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const auto& [sending, buffer, peer, communicator, stream] = transfers[i];
    MPI_Comm mpi = communicator->mpi;
    if (sending) {
      MPI_Issend(buffer.reach(), buffer.bytes(), MPI_BYTE, peer, 0, mpi, &requests[i]);
    } else {
      MPI_Irecv(buffer.reach(), buffer.bytes(), MPI_BYTE, peer, 0, mpi, &requests[i]);
    }
  }
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    MPI_Status status;
    MPI_Wait(&requests[i], &status);
    if (transfers[i].sending) continue;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    if (bytes != transfers[i].buffer.bytes()) fault("a send and its receive differ in size");
  }
}

void flush_transfers() {
  if (group_depth > 0 || grouped.empty()) return;
  const std::vector<Transfer> transfers = std::exchange(grouped, {});
  cudaStream_t stream = transfers[0].stream;
  require(std::ranges::count(transfers, stream, &Transfer::stream) == std::ssize(transfers),
          ncclInvalidUsage, "the stand-in takes one stream for a group");
  transfers[0].communicator->begin([=] { enqueue(stream, [=] { run_together(transfers); }); });
}

ncclResult_t transfer(bool sending, const void* data, std::size_t count, ncclDataType_t type,
                      int peer, ncclComm_t communicator, cudaStream_t stream) {
  return nccl_call([&] {
    const NcclBuffer buffer(data, count, type, communicator);
    require(peer >= 0 && peer < communicator->ranks, ncclInvalidArgument, "no such peer");
    grouped.push_back({sending, buffer, peer, communicator, stream});
    flush_transfers();
  });
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t) { return "an error of the stand-in"; }

const char* ncclGetLastError(ncclComm_t) { return last_reason; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return nccl_call([&] {
    require(!has_fault("nccl_has_no_id"), ncclSystemError, "no socket interface found");
    const pid_t process = getpid();
    *id = {};
    std::memcpy(std::end(id->internal) - sizeof process, &process, sizeof process);
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return started([&] {
    require(config->blocking == 0, ncclInvalidUsage, "a blocking communicator has no deadline");
    StandInCommunicator made{.rank = rank};
    {
      const std::lock_guard lock(fedbench::mpi_mutex());
      MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &made.mpi);
      MPI_Comm_size(made.mpi, &made.ranks);
      MPI_Comm_rank(made.mpi, &made.rank);
    }
    require(ranks == made.ranks && rank == made.rank, ncclInvalidArgument, "a wrong rank or size");
    const auto ids = made.gather(std::to_array(id.internal));
    require(std::ranges::count(ids, ids[0]) == ranks && ids[0] != decltype(ids)::value_type{},
            ncclInvalidArgument, "the ranks do not share one id");
    const std::vector<int> gpus = made.gather(has_fault("mig") ? 0 : current_gpu);
    require(std::set(gpus.begin(), gpus.end()).size() == gpus.size(), ncclInvalidUsage,
            "Duplicate GPU detected");
    // The other ranks then wait for this one for ever.
    const bool fails = has_fault("nccl_fails_on_rank_1");
    require(!fails || rank != 1, ncclSystemError, "no route to the other ranks");
    made.begin([] {}, fails);
    *communicator = new StandInCommunicator(made);
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator) {
  return started([&] { communicator->begin([] {}); });
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  return nccl_call([&] { delete communicator; });
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) { return ncclCommAbort(communicator); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* state) {
  return nccl_call([&] {
    require(communicator != nullptr, ncclInvalidArgument, "no communicator");
    int& left = communicator->polls_left;
    if (left == 1) communicator->on_ending();
    if (left > 0) --left;
    *state = left == 0 ? ncclSuccess : ncclInProgress;
  });
}

ncclResult_t ncclAllReduce(const void* source, void* target, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t, ncclComm_t communicator, cudaStream_t stream) {
  return started([&] {
    const NcclBuffer from(source, count, type, communicator);
    const NcclBuffer to(target, count, type, communicator);
    enqueue_collective({all_reduce, to.bytes(), type}, communicator, stream,
                       [=, mpi = communicator->mpi] {
                         MPI_Allreduce(from.copy().data(), to.reach(), static_cast<int>(count),
                                       mpi_type(type), MPI_SUM, mpi);
                       });
  });
}

ncclResult_t ncclAllGather(const void* source, void* target, std::size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  return started([&] {
    const NcclBuffer from(source, count, type, communicator);
    const NcclBuffer to(target, count * communicator->ranks, type, communicator);
    const std::ptrdiff_t offset = from.reach() - to.reach();
    require(offset == communicator->rank * from.bytes() || offset <= -from.bytes() ||
                offset >= to.bytes(),
            ncclInvalidArgument, "the buffers overlap, but not in place");
    enqueue_collective({all_gather, to.bytes()}, communicator, stream,
                       [=, mpi = communicator->mpi] {
                         MPI_Allgather(from.copy().data(), from.bytes(), MPI_BYTE, to.reach(),
                                       from.bytes(), MPI_BYTE, mpi);
                       });
  });
}

ncclResult_t ncclBroadcast(const void* source, void* target, std::size_t count, ncclDataType_t type,
                           int root, ncclComm_t communicator, cudaStream_t stream) {
  return started([&] {
    const NcclBuffer to(target, count, type, communicator);
    const NcclBuffer from(source, root == communicator->rank ? count : 0, type, communicator);
    require(root >= 0 && root < communicator->ranks, ncclInvalidArgument, "no such root");
    enqueue_collective({broadcast, to.bytes(), root}, communicator, stream,
                       [=, mpi = communicator->mpi] {
                         std::ranges::copy(from.copy(), to.reach());
                         MPI_Bcast(to.reach(), to.bytes(), MPI_BYTE, root, mpi);
                       });
  });
}

ncclResult_t ncclGroupStart() {
  return nccl_call([] { ++group_depth; });
}

ncclResult_t ncclGroupEnd() {
  return started([] {
    require(group_depth > 0, ncclInvalidUsage, "not in a group");
    --group_depth;
    flush_transfers();
  });
}

ncclResult_t ncclSend(const void* source, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  return transfer(true, source, count, type, peer, communicator, stream);
}

ncclResult_t ncclRecv(void* target, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  return transfer(false, target, count, type, peer, communicator, stream);
}
