#include "mpi/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "kernels/devices/devices.hpp"
#include "kernels/meter.hpp"
#include "mpi/nccl/module.hpp"

namespace fedbench {
namespace {

/// MPI is only ever given host pointers, since it may not know of CUDA.
class MpiCollectives final : public Collectives {
 public:
  MpiCollectives(const World& world, Device& device)
      : Collectives(world.rank(), world.size()), world_(world), stream_(device.open_stream()) {}

  void sum(std::int64_t* values, std::size_t count) override { sum_any(values, count); }
  void sum(float* values, std::size_t count) override { sum_any(values, count); }
  std::vector<std::string> all_gather(std::string_view mine) override {
    return world_.all_gather(mine);
  }
  bool all_agree(bool holds) override { return world_.all_agree(holds); }
  void broadcast(std::span<std::byte> bytes, int root) override { world_.broadcast(bytes, root); }
  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    world_.exchange(sends, receives);
  }
  void exchange_on_device(std::span<const Send> sends, std::span<const Receive> receives) override {
    if (!on_gpu()) return world_.exchange(sends, receives);
    std::size_t bytes = 0;
    for (const Send& send : sends) bytes += send.bytes.size();
    for (const Receive& receive : receives) bytes += receive.bytes.size();
    std::byte* next = pinned(bytes);
    std::vector<Send> outgoing;
    std::vector<Receive> incoming;
    for (const auto& [rank, source] : sends) {
      stream_->download(next, source.data(), source.size());
      outgoing.push_back({rank, {std::exchange(next, next + source.size()), source.size()}});
    }
    for (const auto& [rank, target] : receives) {
      incoming.push_back({rank, {std::exchange(next, next + target.size()), target.size()}});
    }
    world_.exchange(outgoing, incoming);
    for (std::size_t i = 0; i < receives.size(); ++i) {
      stream_->upload(receives[i].bytes.data(), incoming[i].bytes.data(), incoming[i].bytes.size());
    }
    stream_->synchronise();
  }

 private:
  [[nodiscard]] bool on_gpu() const { return stream_->device().info().kind == DeviceKind::cuda; }

  std::byte* pinned(std::size_t bytes) {
    if (pinned_.bytes() < bytes) pinned_ = stream_->device().allocate_host(bytes);
    return pinned_.as();
  }

  template <class T>
  void sum_any(T* values, std::size_t count) {
    if (world_.size() == 1) return;
    if (!on_gpu()) return world_.sum(std::span(values, count));
    const std::span staged(reinterpret_cast<T*>(pinned(count * sizeof(T))), count);
    stream_->download(staged.data(), values, staged.size_bytes());
    world_.sum(staged);
    stream_->upload(values, staged.data(), staged.size_bytes());
    stream_->synchronise();
  }

  const World& world_;
  std::unique_ptr<Stream> stream_;
  Buffer pinned_;
};

/// The first rank's error among those that `attempt` throws, on every rank; or nothing.
std::string first_error(const World& world, const std::function<void()>& attempt) {
  std::string error;
  try {
    attempt();
  } catch (const std::exception& thrown) {
    error = fmt::format("on rank {}, {}", world.rank(), thrown.what());
  }
  const std::vector<std::string> errors = world.all_gather(error);
  const auto found = std::ranges::find_if_not(errors, &std::string::empty);
  return found == errors.end() ? "" : *found;
}

struct NcclAttempt {
  std::unique_ptr<Collectives> collectives;  ///< Set on every rank, or on none.
  std::string obstacle;
};

NcclAttempt try_nccl(const World& world, Device& device) {
  // A rank that fails at once waits for the others in MPI, so they must give up before it does.
  constexpr Seconds kLongestStart{300};
  const NcclSetup setup{
      .device = &MeteredDevice::back_end_of(device),
      .rank = world.rank(),
      .ranks = world.size(),
      .deadline = world.deadline(),
      .start_deadline = std::min(kLongestStart, world.deadline() / 2),
      .all_agree = [&world](bool holds) { return world.all_agree(holds); },
      .broadcast_from_rank_0 = [&world](std::span<std::byte> bytes) { world.broadcast(bytes, 0); }};
  decltype(&fedbench_open_nccl) open = nullptr;
  NcclAttempt attempt;
  attempt.obstacle = first_error(world, [&] {
    open = reinterpret_cast<decltype(open)>(module_function(Module::nccl, "fedbench_open_nccl"));
  });
  if (!attempt.obstacle.empty()) return attempt;
  attempt.obstacle = first_error(world, [&] { attempt.collectives.reset(open(setup)); });
  if (!attempt.obstacle.empty()) attempt.collectives.reset();
  return attempt;
}

/// Why the ranks' devices rule NCCL out, or nothing. It tells GPUs apart by their PCI address.
std::string obstacle_among(const std::vector<std::string>& gpus,
                           const std::vector<std::string>& cards) {
  if (std::ranges::count(gpus, "") > 0) return "not every rank has a GPU";
  if (std::set(gpus.begin(), gpus.end()).size() < gpus.size()) return "ranks share a GPU";
  if (std::set(cards.begin(), cards.end()).size() < cards.size()) {
    return "ranks share a GPU, as MIG slices of one card";
  }
  return "";
}

}  // namespace

ChosenCollectives choose_collectives(std::string_view request, const World& world, Device& device) {
  if (request != "auto" && request != "mpi" && request != "nccl") {
    throw InputError("unknown collectives \"{}\": use auto, mpi or nccl", request);
  }
  const std::string& gpu = device.info().uuid;
  const std::vector<std::string> gpus = world.all_gather(gpu);
  std::string obstacle = obstacle_among(gpus, world.all_gather(device.info().card));
  if (obstacle.empty() && (request == "nccl" || (request == "auto" && world.size() > 1))) {
    NcclAttempt attempt = try_nccl(world, device);
    if (attempt.collectives) return {std::move(attempt.collectives), "NCCL"};
    obstacle = "NCCL did not start: " + attempt.obstacle;
  }
  if (request == "nccl") throw InputError("NCCL was asked for, but {}", obstacle);

  ChosenCollectives chosen{std::make_unique<MpiCollectives>(world, device), "MPI"};
  if (!gpu.empty() && world.size() > 1) {
    chosen.description += ", through pinned host buffers: ";
    chosen.description += obstacle.empty() ? "as asked" : obstacle;
    chosen.ranks_on_device = static_cast<int>(std::ranges::count(gpus, gpu));
  }
  return chosen;
}

}  // namespace fedbench
