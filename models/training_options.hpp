#pragma once

#include <cstdint>

#include "kernels/augmentation.hpp"
#include "kernels/server_ops.hpp"

namespace fedbench {

enum class OptimiserKind : std::uint8_t { adam, sgd };

/// Weight decay and gradient clipping, as PyTorch's optimisers and clip_grad_norm_ have them.
struct Regulariser {
  float weight_decay = 0;
  bool decoupled =
      false;            ///< AdamW: the decay shrinks the weights, and is no part of the gradient.
  float clip_norm = 0;  ///< 0 for no clip.

  [[nodiscard]] StepCorrection added_to(StepCorrection correction, float learning_rate) const {
    correction.decay = decoupled ? 0 : weight_decay;
    correction.keep = decoupled ? 1 - learning_rate * weight_decay : 1;
    correction.clip_norm = clip_norm;
    return correction;
  }
  auto operator<=>(const Regulariser&) const = default;
};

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
  Regulariser regulariser;
  /// If above 0, training only adds up each sample's gradient, clipped to this length, for
  /// Network::take_private_step. It needs keep_gradients, float32, and no cohort.
  float sample_clip = 0;
};

}  // namespace fedbench
