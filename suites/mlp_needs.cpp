#include "suites/mlp_needs.hpp"

#include <algorithm>

#include "kernels/ops.hpp"

namespace fedbench {

double mlp_training_flops(const MlpShape& shape, double examples, double steps) {
  const auto one_step = [&](int batch) {
    return mlp_cost(op::TrainMlps{shape, {.batch = batch}, 1, batch}).flops;
  };
  const double per_example = one_step(2) - one_step(1);
  return examples * per_example + steps * (one_step(1) - per_example);
}

double mlp_prediction_flops(const MlpShape& shape, double rows) {
  return rows * mlp_cost(op::PredictMlps{shape, 1, 1}).flops;
}

double mlp_trainer_bytes(const MlpShape& shape, const MlpSchedule& schedule, double longest) {
  constexpr int kLanes = 16;
  double weights = 0;
  double units = shape.widths[0];
  for (int layer = 1; layer <= shape.layers; ++layer) {
    weights += (shape.widths[layer - 1] + kLanes) * (shape.widths[layer] + kLanes);
    units += shape.widths[layer] + kLanes;
  }
  // Weights, two moments and a transposed copy; values and slopes; and each lane's order.
  const double batch = std::min<double>(schedule.batch, longest);
  const double lanes = shape.parameters() <= 512 ? kLanes : 1;
  return lanes * (4 * weights + 2 * batch * units + 4 * longest) * sizeof(float);
}

}  // namespace fedbench
