#include "mpi/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "kernels/devices/devices.hpp"
#include "kernels/error.hpp"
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

auto* nccl_factory() {
  return reinterpret_cast<decltype(&fedbench_open_nccl)>(
      cuda_module_function("fedbench_open_nccl"));
}

std::unique_ptr<Collectives> open_nccl(const World& world, Device& device) {
  const NcclSetup setup{
      .device = &MeteredDevice::back_end_of(device),
      .rank = world.rank(),
      .ranks = world.size(),
      .deadline = world.deadline(),
      .barrier = [&world] { world.barrier(); },
      .broadcast_from_rank_0 = [&world](std::span<std::byte> bytes) { world.broadcast(bytes, 0); }};
  return std::unique_ptr<Collectives>(nccl_factory()(setup));
}

/// Why NCCL cannot be used, or nothing. `gpus` has each rank's UUID, which is empty for a CPU.
std::string obstacle_to_nccl(const std::vector<std::string>& gpus) {
  if (std::ranges::count(gpus, "") > 0) return "not every rank has a GPU";
  if (std::set(gpus.begin(), gpus.end()).size() < gpus.size()) return "ranks share a GPU";
  if (nccl_factory() == nullptr) return "this build has no NCCL";
  return "";
}

}  // namespace

bool Collectives::all_agree(bool holds) {
  return ranks() == 1 ? holds : std::ranges::count(all_gather(holds ? "y" : "n"), "n") == 0;
}

ChosenCollectives choose_collectives(std::string_view request, const World& world, Device& device) {
  if (request != "auto" && request != "mpi" && request != "nccl") {
    throw InputError(fmt::format("unknown collectives \"{}\": use auto, mpi or nccl", request));
  }
  const std::string& gpu = device.info().uuid;
  const std::vector<std::string> gpus = world.all_gather(gpu);
  const std::string obstacle = obstacle_to_nccl(gpus);
  if (request == "nccl" && !obstacle.empty()) {
    throw InputError(fmt::format("NCCL was asked for, but {}", obstacle));
  }
  if (request == "nccl" || (request == "auto" && obstacle.empty() && world.size() > 1)) {
    return {open_nccl(world, device), "NCCL"};
  }

  ChosenCollectives chosen{std::make_unique<MpiCollectives>(world, device), "MPI"};
  if (!gpu.empty() && world.size() > 1) {
    chosen.description += ", through pinned host buffers: ";
    chosen.description += obstacle.empty() ? "as asked" : obstacle;
    chosen.ranks_on_device = static_cast<int>(std::ranges::count(gpus, gpu));
  }
  return chosen;
}

}  // namespace fedbench
