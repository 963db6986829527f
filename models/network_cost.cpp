#include "models/network_cost.hpp"

#include "models/compile/lowering.hpp"

namespace fedbench {
namespace {

double step_flops(const Graph& graph, const TrainingOptions& options, bool training, int batch) {
  Arena arena;
  double flops = 0;
  for (const Step& step : lower(graph, options, {training, batch}, {}, arena)) {
    flops += cost_of(step.op).flops;
  }
  return flops;
}

}  // namespace

NetworkFlops network_flops(const Graph& graph, const TrainingOptions& options) {
  const double one = step_flops(graph, options, true, 1);
  const double per_image = step_flops(graph, options, true, 2) - one;
  return {per_image, one - per_image, step_flops(graph, options, false, 1)};
}

TrainingBytes training_bytes(const Graph& graph, const TrainingOptions& options,
                             Precision precision, bool recompute) {
  const std::int64_t per_weight = options.optimiser == OptimiserKind::adam ? 3 : 2;
  Arena arena;
  lower(graph, options, {true, options.batch, activation_element(precision), 0, recompute}, {},
        arena);
  const std::int64_t floats = graph.size + per_weight * graph.trainable_end -
                              first_kept_gradient(graph, options, recompute);
  return {static_cast<double>(floats * sizeof(float)), static_cast<double>(arena.plan())};
}

}  // namespace fedbench
