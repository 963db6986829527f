#include "federation/chunk_trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace fedbench {
namespace {

constexpr std::int64_t kMebibyte = std::int64_t{1} << 20;
constexpr std::size_t kMaxStagedExamples = std::size_t{1} << 20;

}  // namespace

ChunkLimits chunk_limits(const DeviceInfo& device, int ranks_on_device, int threads,
                         const MlpShape& shape) {
  const std::int64_t model_bytes = shape.size() * std::int64_t{sizeof(float)};
  if (device.kind != DeviceKind::cuda) {
    return {.workers = threads,
            .clients = std::clamp<std::int64_t>(kMebibyte / 2 / model_bytes, 16, 1024),
            .examples = std::int64_t{1} << 15};
  }
  // At least two, so that one generates examples while the other's chunk trains. A GPU runs eight
  // streams side by side.
  const int workers = std::clamp(threads, 2, 8);
  const auto share = static_cast<std::int64_t>(device.memory_bytes) / ranks_on_device;
  const std::int64_t bytes = std::clamp(share / 8, kMebibyte, 4096 * kMebibyte) / workers;
  return {.workers = workers,
          .clients = std::clamp<std::int64_t>(bytes / 4 / model_bytes, 1, 8192),
          .examples = bytes / std::int64_t{sizeof(std::int32_t)}};
}

ChunkTrainer::ChunkTrainer(Device& device, const Setup& setup)
    : setup_(setup),
      stream_(device.open_stream()),
      device_clients_(device.allocate(setup.limits.clients * sizeof(MlpClient))),
      device_shares_(device.allocate(setup.limits.clients * sizeof(double))),
      device_examples_(
          device.allocate((setup.limits.examples + setup.longest_client) * sizeof(std::int32_t))),
      trained_(device.allocate(setup.limits.clients * setup.shape.size() * sizeof(float))),
      sums_(device.allocate(sizeof(std::int64_t) * setup.model_count * setup.shape.size())),
      diverged_(device.allocate(setup.model_count * sizeof(std::int32_t))) {
  clear_sums();
}

std::int64_t ChunkTrainer::add(int model, std::span<const std::int32_t> examples, RandomKey key,
                               double share) {
  clients_.push_back({.start = model,
                      .count = static_cast<std::int32_t>(examples.size()),
                      .first = uploaded_ + std::ssize(staged_),
                      .key = key});
  shares_.push_back(share);
  staged_.insert(staged_.end(), examples.begin(), examples.end());
  if (staged_.size() >= kMaxStagedExamples) upload_staged();
  const bool full = std::ssize(clients_) == setup_.limits.clients ||
                    uploaded_ + std::ssize(staged_) >= setup_.limits.examples;
  return full ? train() : 0;
}

void ChunkTrainer::upload_staged() {
  stream_->upload(device_examples_.as<std::int32_t>() + uploaded_, staged_.data(),
                  std::span(staged_).size_bytes());
  uploaded_ += std::ssize(staged_);
  staged_.clear();
}

std::int64_t ChunkTrainer::train() {
  if (clients_.empty()) return 0;
  const NamedRange range(stream_->device(), fmt::format("clients: {}", clients_.size()).c_str());
  upload_staged();
  stream_->upload(device_clients_.as(), clients_.data(), std::span(clients_).size_bytes());
  stream_->upload(device_shares_.as(), shares_.data(), std::span(shares_).size_bytes());
  const auto count = static_cast<int>(clients_.size());
  stream_->run(op::TrainMlps{.shape = setup_.shape,
                             .schedule = setup_.schedule,
                             .client_count = count,
                             .example_count = uploaded_,
                             .clients = device_clients_.as<MlpClient>(),
                             .examples = device_examples_.as<std::int32_t>(),
                             .features = setup_.features,
                             .models = setup_.models,
                             .trained = trained_.as<float>()});
  stream_->run(op::SumMlpUpdates{.size = setup_.shape.size(),
                                 .client_count = count,
                                 .clients = device_clients_.as<MlpClient>(),
                                 .shares = device_shares_.as<double>(),
                                 .trained = trained_.as<float>(),
                                 .models = setup_.models,
                                 .clip = setup_.clip,
                                 .fraction_bits = setup_.fraction_bits,
                                 .sums = sums_.as<std::int64_t>(),
                                 .diverged = diverged_.as<std::int32_t>()});
  clients_.clear();
  shares_.clear();
  return std::exchange(uploaded_, 0);
}

void ChunkTrainer::hand_over(std::span<std::int64_t> sums, std::span<std::int64_t> faults) {
  const auto add_to = [](std::span<std::int64_t> totals, const auto& values) {
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += values[i];
  };
  add_to(sums, to_host(*stream_, sums_.as<std::int64_t>(), sums.size()));
  add_to(faults, to_host(*stream_, diverged_.as<std::int32_t>(), faults.size()));
  clear_sums();
}

void ChunkTrainer::clear_sums() {
  stream_->fill(sums_.as(), 0, sums_.bytes());
  stream_->fill(diverged_.as(), 0, diverged_.bytes());
}

}  // namespace fedbench
