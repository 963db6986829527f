// The batched trainer's ops: many small networks of one shape at once. Pointers are device memory.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/random.hpp"
#include "kernels/server_ops.hpp"

namespace fedbench {

inline constexpr int kMaxMlpLayers = 8;

/// Dense layers with ReLU between them. The last gives one logit, for binary cross-entropy.
/// A model is flat: each layer's weights [outputs, inputs], then its biases, then zeros up to
/// size().
struct MlpShape {
  int layers = 1;
  std::array<int, kMaxMlpLayers + 1> widths{};  ///< The inputs, then each layer's outputs.

  [[nodiscard]] FEDBENCH_PORTABLE int parameters() const {
    int count = 0;
    for (int layer = 0; layer < layers; ++layer) count += (widths[layer] + 1) * widths[layer + 1];
    return count;
  }
  [[nodiscard]] FEDBENCH_PORTABLE int size() const { return (parameters() + 7) / 8 * 8; }
};

/// Adam or SGD, from fresh state, on each batch's mean loss. An epoch's last batch may be short.
struct MlpSchedule {
  int batch = 1;
  int epochs = 1;
  float learning_rate = 1e-3F;
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  bool sgd = false;
  float momentum = 0;  ///< Used by SGD only.
  int steps = 0;       ///< If above 0, a client takes so many steps, whatever `epochs` is.

  [[nodiscard]] FEDBENCH_PORTABLE std::int64_t steps_of(int examples) const {
    if (examples == 0) return 0;
    return steps > 0 ? steps : std::int64_t{epochs} * divide_up(examples, batch);
  }
};

struct MlpClient {
  std::int32_t start;  ///< The index in `models` of its starting model.
  std::int32_t count;  ///< Its number of examples. With 0, its model is unchanged.
  std::int64_t first;  ///< The index of its first example in `examples`.
  RandomKey key;       ///< Seeds each epoch's shuffle.
};

/// Evaluates one model on `count` rows of features, into probabilities[first_result...].
struct MlpQuery {
  std::int32_t model;
  std::int32_t count;
  std::int64_t first_row;
  std::int64_t first_result;
};

namespace op {

/// Runs all local epochs of each client. No bit of a client's result depends on the other clients.
struct TrainMlps {
  MlpShape shape;
  MlpSchedule schedule;
  int client_count;
  std::int64_t example_count;  ///< Over all clients.
  const MlpClient* clients;
  const std::int32_t* examples;    ///< Each is 2 * (a row of `features`) + its label.
  const float* features;           ///< [rows, inputs]
  const float* models;             ///< [models, shape.size()]
  float* trained;                  ///< [client_count, shape.size()]
  StepCorrection correction = {};  ///< Its spans are [client_count, shape.size()].

  /// Adam for whole epochs, without a correction, has a faster kernel of its own.
  [[nodiscard]] bool is_plain_adam() const {
    return !schedule.sgd && schedule.steps == 0 && correction.changes_nothing();
  }
};

/// Predicts each row's probability of class 1. No bit of a query's result depends on the others.
struct PredictMlps {
  MlpShape shape;
  int query_count;
  std::int64_t row_count;  ///< Over all queries.
  const MlpQuery* queries;
  const float* features;
  const float* models;
  float* probabilities;
};

/// EncodeUpdate for many clients of many federations: client c's update, from models[start] to
/// trained[c], times shares[c], is added to sums[start], or sets diverged[start]. With a positive
/// `clip`, an update longer than that is first scaled to that Euclidean length, and it is the
/// clipped update that must fit.
struct SumMlpUpdates {
  int size;  ///< Floats in one model.
  int client_count;
  const MlpClient* clients;
  const double* shares;
  const float* trained;
  const float* models;
  double clip;
  int fraction_bits;
  std::int64_t* sums;      ///< [models, size]
  std::int32_t* diverged;  ///< [models]
};

}  // namespace op

struct Cost;
Cost mlp_cost(const op::TrainMlps& op);
Cost mlp_cost(const op::PredictMlps& op);
Cost mlp_cost(const op::SumMlpUpdates& op);

}  // namespace fedbench
