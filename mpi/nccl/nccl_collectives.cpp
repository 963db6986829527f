#include <cuda_runtime.h>
#include <fmt/format.h>
#include <nccl.h>

#include <algorithm>
#include <array>
#include <exception>
#include <stdexcept>
#include <utility>

#include "kernels/cuda/check.hpp"
#include "mpi/nccl/module.hpp"

namespace fedbench {
namespace {

/// The communicator does not block, so a call may still be in progress when it returns.
void check_nccl(ncclResult_t result, std::string_view call) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw std::runtime_error(fmt::format("{} failed: {}. NCCL's last error: {}", call,
                                       ncclGetErrorString(result), ncclGetLastError(nullptr)));
}

/// Broadcasts a new id from rank 0. An id of all zeros tells the others that rank 0 failed.
ncclUniqueId shared_id(const NcclSetup& setup) {
  ncclUniqueId id{};
  const ncclResult_t made = setup.rank == 0 ? ncclGetUniqueId(&id) : ncclSuccess;
  if (made != ncclSuccess) id = {};
  setup.broadcast_from_rank_0(std::as_writable_bytes(std::span(&id, 1)));
  setup.all_agree(true);
  check_nccl(made, "ncclGetUniqueId");
  if (std::ranges::count(id.internal, 0) == std::ssize(id.internal)) {
    throw std::runtime_error("ncclGetUniqueId failed on rank 0");
  }
  return id;
}

class NcclCollectives final : public Collectives {
 public:
  /// Stream::handle makes the stream's GPU this thread's current device, which NCCL then uses.
  NcclCollectives(NcclSetup setup, const ncclUniqueId& id)
      : Collectives(setup.rank, setup.ranks),
        setup_(std::move(setup)),
        stream_(setup_.device->open_stream()),
        native_(static_cast<cudaStream_t>(stream_->handle())) {
    const Stopwatch stopwatch;
    const Buffer probe = to_device<std::int64_t>(*stream_, std::array<std::int64_t, 1>{1});
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    await("ncclCommInitRankConfig", setup_.start_deadline, [&] {
      return ncclCommInitRankConfig(&communicator_, setup_.ranks, id, setup_.rank, &config);
    });
    // NCCL connects at the first collective, so only that shows whether the network works.
    await("NCCL's first connection", setup_.start_deadline - stopwatch.elapsed(), [&] {
      return ncclAllReduce(probe.as(), probe.as(), 1, ncclInt64, ncclSum, communicator_, native_);
    });
  }
  NcclCollectives(const NcclCollectives&) = delete;
  NcclCollectives& operator=(const NcclCollectives&) = delete;

  /// Finalising lets our last sends arrive, but after a failure would wait for a rank that is gone.
  ~NcclCollectives() override {
    if (std::uncaught_exceptions() > 0 || communicator_ == nullptr) {
      abandon();
      return;
    }
    try {
      await("ncclCommFinalize", setup_.start_deadline,
            [&] { return ncclCommFinalize(communicator_); });
      ncclCommDestroy(communicator_);
    } catch (const std::exception&) {
      abandon();  // Every collective has ended, so no result is lost.
    }
  }

  void sum(std::int64_t* values, std::size_t count) override { sum_any(values, count, ncclInt64); }
  void sum(float* values, std::size_t count) override { sum_any(values, count, ncclFloat32); }

  bool all_agree(bool holds) override { return setup_.all_agree(holds); }

  std::vector<std::string> all_gather(std::string_view mine) override {
    std::vector<std::size_t> lengths(setup_.ranks);
    const std::size_t length = mine.size();
    const Buffer all_lengths = gather_blocks(&length, sizeof(length), sizeof(length));
    stream_->download(lengths.data(), all_lengths.as(), all_lengths.bytes());

    std::vector<std::string> all(setup_.ranks);
    const std::size_t block = std::ranges::max(lengths);
    if (block == 0) return all;
    const Buffer blocks = gather_blocks(mine.data(), length, block);
    for (int rank = 0; rank < setup_.ranks; ++rank) {
      all[rank].resize(lengths[rank]);
      stream_->download(all[rank].data(), blocks.as() + rank * block, lengths[rank]);
    }
    return all;
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    const bool sending = root == setup_.rank;
    const Buffer staged = sending ? to_device<std::byte>(*stream_, bytes) : allocate(bytes.size());
    complete("ncclBroadcast", [&] {
      return ncclBroadcast(staged.as(), staged.as(), bytes.size(), ncclUint8, root, communicator_,
                           native_);
    });
    if (!sending) stream_->download(bytes.data(), staged.as(), bytes.size());
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    std::vector<Buffer> staged;
    std::vector<Send> outgoing;
    std::vector<Receive> incoming;
    for (const auto& [rank, bytes] : sends) {
      outgoing.push_back(
          {rank, {staged.emplace_back(to_device(*stream_, bytes)).as(), bytes.size()}});
    }
    for (const auto& [rank, bytes] : receives) {
      incoming.push_back({rank, {staged.emplace_back(allocate(bytes.size())).as(), bytes.size()}});
    }
    exchange_on_device(outgoing, incoming);
    for (std::size_t i = 0; i < receives.size(); ++i) {
      stream_->download(receives[i].bytes.data(), incoming[i].bytes.data(),
                        incoming[i].bytes.size());
    }
  }

  void exchange_on_device(std::span<const Send> sends, std::span<const Receive> receives) override {
    complete("ncclGroupEnd", [&] {
      check_nccl(ncclGroupStart(), "ncclGroupStart");
      for (const auto& [rank, bytes] : sends) {
        check_nccl(ncclSend(bytes.data(), bytes.size(), ncclUint8, rank, communicator_, native_),
                   "ncclSend");
      }
      for (const auto& [rank, bytes] : receives) {
        check_nccl(ncclRecv(bytes.data(), bytes.size(), ncclUint8, rank, communicator_, native_),
                   "ncclRecv");
      }
      return ncclGroupEnd();
    });
  }

 private:
  void sum_any(void* values, std::size_t count, ncclDataType_t type) {
    complete("ncclAllReduce", [&] {
      return ncclAllReduce(values, values, count, type, ncclSum, communicator_, native_);
    });
  }

  [[nodiscard]] Buffer allocate(std::size_t bytes) const { return setup_.device->allocate(bytes); }

  /// All-gathers a block of `block` bytes from each rank: its `length` bytes, padded with zeros.
  Buffer gather_blocks(const void* mine, std::size_t length, std::size_t block) {
    Buffer all = allocate(block * setup_.ranks);
    std::byte* own = all.as() + setup_.rank * block;
    stream_->fill(own, 0, block);
    stream_->upload(own, mine, length);
    complete("ncclAllGather", [&] {
      return ncclAllGather(own, all.as(), block, ncclUint8, communicator_, native_);
    });
    return all;
  }

  /// NCCL waits for a late rank by spinning, so the ranks meet in MPI first.
  template <class Start>
  void complete(std::string_view call, Start start) {
    setup_.all_agree(true);
    await(call, setup_.deadline, start);
  }

  /// After a network error a call may never end, so the stream is polled, not synchronised.
  template <class Start>
  void await(std::string_view call, Seconds deadline, Start start) {
    try {
      check_nccl(start(), call);
      const Stopwatch stopwatch;
      wait_until([&] { return idle(call, stopwatch.elapsed() > deadline); }, Seconds::max(), call);
    } catch (...) {
      abandon();  // Abort first: freeing the caller's buffers would wait for the collective.
      throw;
    }
  }

  /// A call's work is on the stream only once the communicator is no longer in progress.
  [[nodiscard]] bool idle(std::string_view call, bool overdue) const {
    ncclResult_t state = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(communicator_, &state), "ncclCommGetAsyncError");
    check_nccl(state, call);
    const cudaError_t queue =
        state == ncclInProgress ? cudaErrorNotReady : cudaStreamQuery(native_);
    if (queue != cudaErrorNotReady) {
      cuda::check(queue, "cudaStreamQuery");
      return true;
    }
    if (!overdue) return false;
    throw std::runtime_error(fmt::format(
        "{} did not end within its deadline: the network has failed, or another rank has stopped. "
        "NCCL's last error: {}",
        call, ncclGetLastError(nullptr)));
  }

  void abandon() {
    if (communicator_ != nullptr) ncclCommAbort(std::exchange(communicator_, nullptr));
  }

  NcclSetup setup_;
  std::unique_ptr<Stream> stream_;
  cudaStream_t native_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace
}  // namespace fedbench

extern "C" fedbench::Collectives* fedbench_open_nccl(const fedbench::NcclSetup& setup) {
  return new fedbench::NcclCollectives(setup, fedbench::shared_id(setup));
}
