// Kernels that are slow or wrong on purpose, and only at the size that the score times.
#include <chrono>
#include <cmath>
#include <thread>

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

const std::vector<Variant> kRegistered{
    {"slow", slow_update}, {"hasty", hasty_training}, {"flaky", flaky_training}};

}  // namespace
}  // namespace fedbench::cpu
