#include "federation/rounds/scheduling.hpp"

#include <algorithm>

namespace fedbench {
namespace {

/// Enough to outweigh loading the model, which each job does.
constexpr std::size_t kImagesInAScoringJob = 128;

}  // namespace

int clients_of(const RoundPlan& plan) {
  std::size_t clients = 0;
  for (const MethodRun& run : plan.runs) clients = std::max(clients, run.train.size());
  return static_cast<int>(clients);
}

int worker_count(const RoundPlan& plan, const RoundResources& resources, const DeviceInfo& device,
                 int ranks_on_device, std::size_t state_bytes) {
  if (device.kind != DeviceKind::cuda) return jobs_on_cpu(resources.threads, plan.stream_options);
  const std::size_t side = plan.graph.input_size();
  std::size_t images = 0;
  for (const SampleIndices& shard : plan.shards) images += shard.size();
  images = std::min(images, plan.dataset.samples.size());
  return jobs_that_fit(
      device.memory_bytes / ranks_on_device,
      images * side * side * plan.dataset.channels + std::min(state_bytes, resources.state_bytes),
      Network::device_bytes(plan.graph, plan.training, plan.stream_options),
      resources.jobs_per_gpu);
}

JobCost training_place(const RunEntry& entry, int site) {
  const auto images = static_cast<double>(entry.run.sites()[site].images);
  return entry.place_of(site, kServer, images * entry.run.epochs());
}

void for_each_score(const RunEntry& entry, const std::function<void(int, int)>& each) {
  const std::vector<ScoredShard>& scored = entry.run.run().scored;
  for (int index = 0; index < std::ssize(scored); ++index) {
    if (!entry.report.last && !(scored[index].along_way && entry.run.scores_along_way())) continue;
    for (const int model : entry.run.models_that_score(scored[index])) each(index, model);
  }
}

std::vector<std::span<const std::int32_t>> scoring_pieces(const RoundPlan& plan,
                                                          const ScoredShard& scored) {
  const auto piece = round_up<std::size_t>(kImagesInAScoringJob, plan.training.batch);
  std::vector<std::span<const std::int32_t>> pieces;
  for (std::span left(plan.shards[scored.shard]); !left.empty();) {
    pieces.push_back(left.first(std::min(piece, left.size())));
    left = left.subspan(pieces.back().size());
  }
  return pieces;
}

std::size_t bytes_of(const std::list<RunEntry>& entries, int ranks) {
  std::size_t bytes = 0;
  for (const RunEntry& entry : entries) bytes += entry.run.bytes(ranks);
  return bytes;
}

std::list<RunEntry>::const_iterator first_that_waits(const std::list<RunEntry>& active,
                                                     const std::list<RunEntry>& waiting,
                                                     std::size_t state_bytes, int ranks) {
  std::size_t bytes = bytes_of(active, ranks);
  auto next = waiting.begin();
  for (; next != waiting.end(); ++next) {
    bytes += next->run.bytes(ranks);
    if (bytes > state_bytes && (!active.empty() || next != waiting.begin())) break;
  }
  return next;
}

}  // namespace fedbench
