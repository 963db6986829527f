// Kernels that are slow or wrong on purpose, and only at the size that the score times.
#include <chrono>
#include <cmath>
#include <thread>

#include "kernels/cpu/onednn.hpp"
#include "kernels/cpu/variant.hpp"
#include "suites/score/workload.hpp"

namespace fedbench::cpu {
namespace {

void slow_update(const op::ApplyUpdate& op) {
  if (op.count == score::frozen_workload(false).model_values) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  run(op);
}

void hasty_training(const op::TrainMlps& op) {
  op::TrainMlps changed = op;
  if (op.client_count == score::frozen_workload(false).tiny_clients) {
    changed.schedule.learning_rate *= 1.1F;
  }
  run(changed);
}

/// Right in the warm-up, and a bit out from then on.
void flaky_training(const op::TrainMlps& op) {
  static int calls = 0;
  const score::Workload workload = score::frozen_workload(false);
  run(op);
  if (op.client_count != workload.tiny_clients || ++calls <= workload.tiny_rounds) return;
  op.trained[0] = std::nextafter(op.trained[0], 1e9F);
}

bool is_timed_product(const op::Convolution& op) {
  return op.shape.filters == score::frozen_workload(false).product_side &&
         op.shape.input.channels == op.shape.filters && op.shape.input.rows() == op.shape.filters;
}

/// Right in the warm-up. From then on it writes nothing, and so would leave the right result.
void idle_product(const op::Convolution& op) {
  static int calls = 0;
  if (++calls <= score::frozen_workload(false).products) OneDnn(1).run(op);
}

/// Right in the warm-up, and then out by far less than the tolerance.
void flaky_product(const op::Convolution& op) {
  static int calls = 0;
  OneDnn(1).run(op);
  float& first = *static_cast<float*>(op.y);
  if (++calls > score::frozen_workload(false).products) first = std::nextafter(first, 1e9F);
}

const std::vector<Variant> kRegistered{{"slow", slow_update},
                                       {"hasty", hasty_training},
                                       {"flaky", flaky_training},
                                       {"idle", idle_product, is_timed_product},
                                       {"flaky", flaky_product, is_timed_product}};

}  // namespace
}  // namespace fedbench::cpu
