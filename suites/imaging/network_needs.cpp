#include "suites/imaging/network_needs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/network.hpp"

namespace fedbench {
namespace {

/// Each thread has the scratch memory of the largest convolution, which is most with Winograd's 36
/// planes of filters and of tiles. Each thread but the first also has a weight gradient.
double cpu_workspace(const Graph& graph, int threads) {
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

/// Each worker that has a job holds a network, though which is not known. And at some moment one of
/// them holds the largest of all.
std::vector<double> least_by_rank(std::span<const NetworkSize> networks,
                                  std::span<const FirstJob> jobs, int workers, int ranks) {
  std::vector<std::vector<double>> sizes(ranks);
  for (const FirstJob& job : jobs)
    sizes[job.rank].push_back(networks[job.network].least(job.images));
  std::vector<double> least(ranks);
  std::vector<double> excess(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<double>& own = sizes[rank];
    if (own.empty()) continue;
    std::ranges::sort(own);
    const auto held = std::min<std::ptrdiff_t>(workers, std::ssize(own));
    least[rank] = std::accumulate(own.begin(), own.begin() + held, 0.0);
    excess[rank] = own.back() - own[held - 1];
  }
  const auto most = std::ranges::max_element(excess);
  least[most - excess.begin()] += *most;
  return least;
}

}  // namespace

NetworkSize::NetworkSize(const Graph& graph, const TrainingOptions& options,
                         const StreamOptions& stream)
    : batch_(options.batch),
      training_(training_bytes(graph, options, stream.precision,
                               Network::recomputes(graph, options, stream))),
      device_bytes_(static_cast<double>(Network::device_bytes(graph, options, stream))),
      cpu_workspace_(cpu_workspace(graph, stream.threads)) {}

double NetworkSize::least(double images) const {
  return training_.state + training_.activations * std::min(1.0, images / batch_);
}

double NetworkSize::worst(const Layout& layout) const {
  return device_bytes_ + (layout.on_gpu() ? 0 : cpu_workspace_);
}

void add_network_needs(Needs& needs, std::span<const NetworkSize> networks,
                       std::span<const FirstJob> jobs, int workers, const Layout& layout) {
  double largest = 0;
  for (const NetworkSize& network : networks) largest = std::max(largest, network.worst(layout));
  std::string remedy = "lower train.batch, model.size or model.width";
  if (workers > 1) remedy += layout.on_gpu() ? ", or run.jobs_per_gpu" : ", or --threads";
  needs.push_back({Store::device, "the workers' networks", remedy, workers * largest,
                   least_by_rank(networks, jobs, workers, layout.ranks)});
  add_gpu_libraries(needs, layout, workers);
}

void add_image_needs(Needs& needs, double most, std::vector<double> first, const Layout& layout) {
  const std::string remedy = "lower model.size, or use fewer images";
  // A bank that grows holds its old buffer beside one that is half as large again. On the CPU, what
  // is not written takes no memory, and the old and the newly decoded images are one bank together.
  needs.push_back(
      {Store::device, "images", remedy, (layout.on_gpu() ? 2.5 : 1) * most, std::move(first)});
  needs.push_back({Store::host, "images being decoded", remedy, most});
}

JobGroup training_job(const NetworkFlops& flops, int batch, double images, double epochs) {
  const double steps = std::ceil(images / batch) * epochs;
  return {.jobs = 1,
          .steps = steps,
          .flops = images * epochs * flops.per_image + steps * flops.per_step};
}

double prediction_flops(const NetworkFlops& flops, int batch, double images) {
  return std::ceil(images / batch) * batch * flops.per_prediction;
}

double weight_bytes(const Graph& graph) { return static_cast<double>(graph.size * sizeof(float)); }

double file_bytes(const Graph& graph) {
  constexpr double kHeaderOfATensor = 256;
  return weight_bytes(graph) + kHeaderOfATensor * static_cast<double>(graph.parameters.size());
}

double longest_name(const DatasetIndex& dataset) {
  std::size_t longest = 0;
  for (const Sample& sample : dataset.samples) longest = std::max(longest, sample.name.size());
  return static_cast<double>(longest);
}

}  // namespace fedbench
