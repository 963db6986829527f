#pragma once

#include <cstdint>

#include "kernels/augmentation.hpp"

namespace fedbench {

enum class OptimiserKind : std::uint8_t { adam, sgd };

struct TrainingOptions {
  int batch = 16;  ///< The batch size, for prediction too.
  OptimiserKind optimiser = OptimiserKind::adam;
  float learning_rate = 1e-3F;
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  float momentum = 0;  ///< Only SGD uses it.
  /// Stages before this one are frozen: they keep their weights, and their batch norms use and keep
  /// their running statistics. Graph::stages - 1 trains the head alone.
  int first_trained_stage = 0;
  /// Whether Network::gradients is wanted. If not, the optimiser updates each filter as soon as its
  /// gradient is ready, which saves a float for each weight and gives the same bits.
  bool keep_gradients = true;
  Augmentation augmentation;  ///< Applies to training images only.
  /// Weighs each image's loss by 1 / the count of its class among the epoch's images.
  bool balance_classes = false;
  int precise_bn_batches = 0;  ///< The most batches that Network::precise_bn reads.
};

}  // namespace fedbench
