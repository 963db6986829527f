// The server of a federation: collectives over MPI or NCCL, behind one interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/device.hpp"
#include "mpi/world.hpp"

namespace fedbench {

/// Every rank makes the same calls in the same order, from one thread. A call has ended when it
/// returns, or throws after the world's deadline. Spans are host memory, as in World.
class Collectives {
 public:
  Collectives(int rank, int ranks) : rank_(rank), ranks_(ranks) {}
  virtual ~Collectives() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }

  /// Replaces `count` values in device memory with their sums over the ranks. Whatever wrote them
  /// must have finished. It uses a stream of its own, so other streams work on meanwhile.
  virtual void sum(std::int64_t* values, std::size_t count) = 0;
  virtual void sum(float* values, std::size_t count) = 0;
  virtual std::vector<std::string> all_gather(std::string_view mine) = 0;
  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;
  virtual void exchange(std::span<const Send> sends, std::span<const Receive> receives) = 0;
  /// The same between device memories. Whatever wrote or read them must have finished.
  virtual void exchange_on_device(std::span<const Send> sends,
                                  std::span<const Receive> receives) = 0;

  /// Whether it holds on every rank.
  virtual bool all_agree(bool holds) = 0;

 private:
  int rank_;
  int ranks_;
};

/// Collectives over this rank alone, for a federation that lives on one rank.
class LoneCollectives final : public Collectives {
 public:
  LoneCollectives() : Collectives(0, 1) {}
  void sum(std::int64_t*, std::size_t) override {}
  void sum(float*, std::size_t) override {}
  std::vector<std::string> all_gather(std::string_view mine) override {
    return {std::string(mine)};
  }
  void broadcast(std::span<std::byte>, int) override {}
  void exchange(std::span<const Send>, std::span<const Receive>) override {}
  void exchange_on_device(std::span<const Send>, std::span<const Receive>) override {}
  bool all_agree(bool holds) override { return holds; }
};

struct ChosenCollectives {
  std::unique_ptr<Collectives> collectives;
  std::string description;  ///< Which library and why: "MPI, through pinned host buffers: ...".
  int ranks_on_device = 1;  ///< The ranks that use this rank's GPU, itself included.
};

/// `request` is "auto", "mpi" or "nccl". "auto" takes NCCL where there are several ranks and each
/// has a GPU to itself, unless NCCL then fails to start. Throws InputError, on every rank, for
/// another word or where "nccl" cannot be used. The world and the device must outlive the result.
ChosenCollectives choose_collectives(std::string_view request, const World& world, Device& device);

}  // namespace fedbench
