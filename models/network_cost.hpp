// What a network will cost, from its compiled steps and without any device.
#pragma once

#include "kernels/device.hpp"
#include "models/graph.hpp"
#include "models/training_options.hpp"

namespace fedbench {

/// The FLOPs that the ops declare, optimiser included.
struct NetworkFlops {
  double per_image = 0;       ///< The cost of each image of a training step.
  double per_step = 0;        ///< The cost of a training step, whatever its batch.
  double per_prediction = 0;  ///< The cost of predicting one image.
};
NetworkFlops network_flops(const Graph& graph, const TrainingOptions& options);

/// The bytes that one training step on a full batch is certain to use, on any device.
struct TrainingBytes {
  double state = 0;  ///< Weights, gradients and moments.
  double activations = 0;
};
TrainingBytes training_bytes(const Graph& graph, const TrainingOptions& options,
                             Precision precision, bool recompute = true);

}  // namespace fedbench
