#include "federation/trainers/network_jobs.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "runtime/machine_limits.hpp"

namespace fedbench {
namespace {

/// Each thread has the scratch memory of the largest convolution, which is most with Winograd's 36
/// planes of filters and of tiles. Each thread but the first also has a weight gradient.
double convolution_workspace(const Graph& graph, int threads) {
  constexpr double kMaxOfAPlane = 96 * 1024;
  constexpr double kMaxTiles = 128;
  double scratch = 0;
  double gradient = 0;
  for (const Node& node : graph.nodes) {
    if (node.kind != NodeKind::convolution) continue;
    const double channels = graph.nodes[node.inputs.front()].shape.channels + 48;
    const double filters = node.shape.channels + 48;
    const double plane = std::min(channels * filters, kMaxOfAPlane);
    const bool tiled = node.window.height == 3 && node.window.width == 3;
    scratch =
        std::max(scratch, tiled ? 36 * (plane + kMaxTiles * (channels + filters)) : 2 * plane);
    gradient =
        std::max(gradient, static_cast<double>(graph.parameters[node.parameters.front()].count()));
  }
  return (threads * scratch + (threads - 1) * gradient) * sizeof(float);
}

/// Half of the rank's share of its device, unless the settings give it.
double image_memory(const Machine& machine) {
  const Layout& layout = machine.layout;
  if (machine.image_bytes > 0) return machine.image_bytes;
  if (layout.on_gpu())
    return 0.5 * static_cast<double>(layout.device.memory_bytes) / layout.ranks_on_device;
  return 0.5 * std::ranges::min(host_memory_limits(), {}, &Limit::bytes).bytes /
         machine.world.local_size();
}

double distinct_samples(const DatasetIndex& dataset, const auto& lists) {
  std::vector<bool> used(dataset.samples.size());
  for (const auto& list : lists) {
    for (const std::int32_t sample : list) used[sample] = true;
  }
  return static_cast<double>(std::ranges::count(used, true));
}

}  // namespace

NetworkCost::NetworkCost(const Graph& graph, const TrainingOptions& options,
                         const StreamOptions& stream)
    : batch(options.batch),
      flops(network_flops(graph, options)),
      training_bytes(fedbench::training_bytes(graph, options, stream.precision,
                                              Network::recomputes(graph, options, stream))),
      device_bytes(static_cast<double>(Network::device_bytes(graph, options, stream))),
      cpu_workspace(convolution_workspace(graph, stream.threads)) {}

Work NetworkCost::training(double images, double epochs) const {
  const double steps = std::ceil(images / batch) * epochs;
  return {1, steps, images * epochs * flops.per_image + steps * flops.per_step};
}

double NetworkCost::prediction_flops(double images) const {
  return std::ceil(images / batch) * batch * flops.per_prediction;
}

double NetworkCost::least_bytes(double images) const {
  return training_bytes.state + training_bytes.activations * std::min(1.0, images / batch);
}

std::vector<ImageCache::Part> evaluation_pieces(ImageCache::Part shard, std::int64_t batch) {
  const std::size_t most = evaluation_piece_size(batch);
  std::vector<ImageCache::Part> pieces;
  for (std::size_t first = 0; first < shard.size(); first += most)
    pieces.push_back(shard.subspan(first, std::min(most, shard.size() - first)));
  return pieces;
}

NetworkJobs::NetworkJobs(const DatasetIndex& dataset, std::span<const SampleIndices> shards,
                         const std::vector<const NetworkPlan*>& networks, double other_bytes,
                         double most_jobs, Executor& executor, CohortNeeds cohort)
    : dataset_(dataset), executor_(executor) {
  const Machine& machine = executor.machine();
  const Layout& layout = machine.layout;
  double each = 0;
  double batch = 0;
  std::set<int> sizes;
  for (const NetworkPlan* network : networks) {
    if (machine.stream_options.precision == Precision::bf16 && !network->graph.supports_bf16()) {
      throw InputError(
          "precision must be fp32 or tf32 for a model that flattens, drops out or multiplies "
          "feature maps, or does not start with a convolution");
    }
    if (!network->cost)
      network->cost.emplace(network->graph, network->training, machine.stream_options);
    each = std::max(
        each, network->cost->device_bytes + (layout.on_gpu() ? 0 : network->cost->cpu_workspace));
    batch = std::max(batch, network->cost->batch);
    sizes.insert(network->graph.input_size());
  }
  each += cohort.bytes;
  const double images = distinct_samples(dataset, shards);
  double image = 0;  // One at every size.
  for (const int size : sizes) image += 1.0 * size * size * dataset.channels;
  const double room = image_memory(machine) / image;

  double fit =
      layout.threads / machine.stream_options.threads;  // NOLINT(bugprone-integer-division)
  if (layout.on_gpu()) {
    // By the GPU's total memory, never by what happens to be free.
    const double share = static_cast<double>(layout.device.memory_bytes) / layout.ranks_on_device;
    fit = std::min<double>((share - std::min(images, room) * image - other_bytes - kGpuRankMargin) /
                               (each + kGpuJobMargin),
                           machine.jobs_per_gpu);
  }
  const auto workers = static_cast<int>(std::max(1.0, std::min(fit, most_jobs)));
  std::string remedy = "lower train.batch, model.size or model.width";
  if (cohort.clients > 1) remedy += ", or train.cohort";
  if (workers > 1) remedy += layout.on_gpu() ? ", or run.jobs_per_gpu" : ", or --threads";
  executor.set_workers(workers, {Store::device, "the workers' networks", remedy, each});
  if (layout.on_gpu()) {
    executor.need({Store::device, "the workers' cuDNN workspaces", "lower run.jobs_per_gpu",
                   workers * kGpuJobMargin});
  }

  // Where not all images fit, a quarter of the room is for the workers' windows. Each is on the
  // device, and in host memory as it is decoded.
  constexpr double kWidestWindow = 1024;
  const bool streams = images > room;
  const int readers = workers * cohort.clients;
  const double window = std::min({kWidestWindow, images, std::floor(room / 8 / readers)});
  const double cached = streams ? std::floor(0.75 * room) : images;
  cache_.emplace(dataset, ImageBudget{static_cast<int>(cached), static_cast<int>(window),
                                      std::max(1, layout.threads / readers)});
  const double windows = readers * std::max(window, batch) * image;
  const std::string fewer = "lower run.image_memory_mib";
  image_needs_ = {{Store::device, "images", fewer, cached * image + (streams ? windows : 0)},
                  {Store::host, "images being decoded", fewer, std::min(windows, images * image)}};
}

NetworkJobs::Wanted NetworkJobs::wanted_by(const std::vector<ImageJob>& jobs) const {
  Wanted wanted;
  std::set<std::tuple<int, int, const std::int32_t*, std::size_t>> seen;  // Jobs share parts.
  for (const ImageJob& job : jobs) {
    const int rank = job.placement.rank;
    if (rank != executor_.rank() && !executor_.dry()) continue;
    for (const auto part : job.images) {
      if (seen.emplace(rank, job.size, part.data(), part.size()).second)
        wanted[{rank, job.size}].push_back(part);
    }
  }
  return wanted;
}

void NetworkJobs::declare_images(const std::vector<ImageJob>& first_jobs) {
  std::vector<double>& first = image_needs_.front().least = executor_.on_each_rank(0);
  for (const auto& [key, parts] : wanted_by(first_jobs)) {
    const auto [rank, size] = key;
    const double images = distinct_samples(dataset_, parts);
    if (images <= cache_->budget().cached) first[rank] += images * size * size * dataset_.channels;
  }
  for (Need& need : std::exchange(image_needs_, {})) executor_.need(std::move(need));
}

void NetworkJobs::map(const std::string& phase, std::vector<ImageJob> jobs, bool pausable) {
  const bool reads =
      dataset_.storage != SampleFormat::table &&
      std::ranges::any_of(jobs, [](const ImageJob& job) { return !job.images.empty(); });
  if (reads && executor_.dry() && !image_needs_.empty()) declare_images(jobs);
  if (reads && !executor_.dry()) {
    PhaseLog& phases = executor_.phases();
    phases.enter("decode");
    executor_.together([&] {
      for (const auto& [key, parts] : wanted_by(jobs)) {
        phases.count(cache_->load(key.second, parts, executor_.workers(), executor_.stream()));
      }
      phases.enter("wait");
    });
  }
  executor_.map(phase, {std::make_move_iterator(jobs.begin()), std::make_move_iterator(jobs.end())},
                pausable);
}

}  // namespace fedbench
