#include "federation/trainers/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace fedbench {
namespace {

// The bounds of train.cohort = auto. They are a guess at where a step takes an H100 no longer than
// its launches do; the part `peers` of gpu-check measures where the bounds should lie.
constexpr double kMaxCohortFlops = 4e9;
constexpr double kLeastCohortClients = 4;
constexpr double kWidestAutoCohort = 64;

bool is_small(const Recipe& recipe) {
  return 3 * recipe.network.graph.forward_flops() * recipe.training.batch <= kMaxCohortFlops;
}

/// Why the network's clients cannot share launches there; empty if they can.
std::string_view obstacle_to_cohorts(const Graph& graph, const Machine& machine) {
  if (machine.stream_options.precision == Precision::bf16) return "precision fp32 or tf32";
  if (!machine.layout.on_gpu()) return {};
  if (!machine.stream_options.kernels.empty()) return "the built-in kernels, with no variant";
  const auto is_grouped = [](const Node& node) {
    return node.kind == NodeKind::convolution && node.groups > 1;
  };
  return std::ranges::any_of(graph.nodes, is_grouped) ? "a model without grouped convolutions" : "";
}

/// Whether there is a cohort changes a GPU's bits, so the ranks and the memory have no say in that.
/// Its width changes none.
int auto_cohort(const Recipe& recipe, const MethodRun& run, const Machine& machine) {
  const Protocol& protocol = run.protocol;
  const double sampled = find_method(protocol.method).is_baseline()
                             ? 1
                             : protocol.participation.sampling * protocol.privacy.sampling_rate;
  const double clients = std::round(sampled * static_cast<double>(run.train.size()));
  const Graph& graph = recipe.network.graph;
  if (!machine.layout.on_gpu() || clients < kLeastCohortClients || !is_small(recipe) ||
      !obstacle_to_cohorts(graph, machine).empty()) {
    return 1;
  }
  const auto room = static_cast<double>(
      ample_bytes(machine.layout.device, machine.layout.ranks_on_device * machine.jobs_per_gpu));
  const double fit = room / (static_cast<double>(Network::client_bytes(graph, recipe.training)) +
                             recipe.network.weight_bytes());
  return static_cast<int>(
      std::clamp(std::min(fit, std::ceil(clients / machine.layout.ranks)), 2.0, kWidestAutoCohort));
}

}  // namespace

Recipe::Recipe(const GraphPlan& plan, const MethodRun& run, const Machine& machine)
    : network(plan.networks[run.network]),
      training(network.training),
      prediction_batch(training.batch) {
  if (run.protocol.sgd_rate > 0) {
    training.optimiser = OptimiserKind::sgd;
    training.learning_rate = run.protocol.sgd_rate;
    training.momentum = training.regulariser.weight_decay = 0;
  }
  const MethodKind kind = find_method(run.protocol.method).kind;
  if (kind == MethodKind::central || kind == MethodKind::initial) return;
  const bool is_private = run.protocol.has_private_steps();
  if (is_private) {
    if (machine.stream_options.precision == Precision::bf16)
      throw InputError("DP-SGD needs precision fp32 or tf32");
    training.sample_clip = static_cast<float>(run.protocol.sample_privacy.clip);
    training.keep_gradients = true;
  }
  if (is_private || run.protocol.needs(WeightLayout(network.graph)).trains_own_model) {
    if (network.cohort <= 1) return;
    throw InputError("{} trains one client at a time: set train.cohort=auto",
                     is_private ? "DP-SGD" : run.protocol.method);
  }
  cohort = network.cohort > 0 ? network.cohort : auto_cohort(*this, run, machine);
  if (cohort == 1) return;
  if (const std::string_view needed = obstacle_to_cohorts(network.graph, machine);
      !needed.empty()) {
    throw InputError("train.cohort={} needs {}: change that, or set train.cohort=auto", cohort,
                     needed);
  }
  // A piece of an evaluation is then one launch, unless most of that would be padding.
  const std::size_t piece = evaluation_piece_size(training.batch);
  std::size_t images = 0;
  for (const EvaluatedShard& shard : run.evaluated) images += plan.shards[shard.shard].size();
  std::size_t padded = 0;
  for (const EvaluatedShard& shard : run.evaluated)
    padded += round_up(plan.shards[shard.shard].size(), piece);
  if (machine.layout.on_gpu() && is_small(*this) && 4 * padded <= 5 * images)
    prediction_batch = static_cast<int>(piece);
}

std::string describe_cohorts(const GraphPlan& plan, const Machine& machine) {
  int widest = 1;
  for (const MethodRun& run : plan.runs)
    widest = std::max(widest, Recipe(plan, run, machine).cohort);
  return widest == 1
             ? ""
             : fmt::format(
                   "A job trains a cohort of up to {} clients, which share its time evenly.",
                   widest);
}

TrainingOptions Recipe::predicting() const {
  TrainingOptions options = training;
  options.batch = prediction_batch;
  return options;
}

double Recipe::cohort_bytes(const Machine& machine) const {
  // DP-SGD keeps all gradients, their sum, and the noise in 64 bits.
  if (cohort == 1) return training.sample_clip > 0 ? 4 * network.weight_bytes() : 0;
  constexpr double kGpuScratch = 0.6 * (1 << 20);  // The partial sums of cuda/kernels.hpp.
  const double each = static_cast<double>(Network::client_bytes(network.graph, training)) +
                      (machine.layout.on_gpu() ? kGpuScratch : 0);
  return (cohort + 1) * each + static_cast<double>(Network::device_bytes(
                                   network.graph, predicting(), machine.stream_options));
}

}  // namespace fedbench
