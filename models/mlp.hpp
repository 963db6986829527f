// The small networks of the batched trainer: their shapes, initial weights and tensors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/mlp_ops.hpp"
#include "models/safetensors.hpp"

namespace fedbench {

inline constexpr int kMaxMlpWidth = 4096;
inline constexpr int kMaxMlpParameters = 1 << 20;
inline constexpr int kMaxMlpBatch = 16384;

/// An MLP with these hidden layers, if any, and one logit. Throws InputError past the limits.
MlpShape mlp_shape(std::int64_t inputs, std::span<const int> hidden);

/// Throws InputError for a value that the trainer cannot use.
void check_mlp_schedule(const MlpSchedule& schedule);

/// The layers' widths, such as "14-10-5-1".
std::string describe(const MlpShape& shape);

enum class MlpStart : std::uint8_t {
  glorot,  ///< Glorot-uniform weights and zero biases.
  torch,   ///< As torch.nn.Linear: weights and biases uniform within 1 / sqrt(inputs).
};

/// The initial weights and biases: shape.size() values.
std::vector<float> initial_mlp(const MlpShape& shape, RandomKey key,
                               MlpStart start = MlpStart::glorot);

/// Views of `model`, named as in torch.nn.Sequential(Linear, ReLU, Linear, ...): "0.weight",
/// "0.bias", "2.weight" and so on, each after `prefix`.
std::vector<NamedTensor> mlp_tensors(const MlpShape& shape, std::span<const float> model,
                                     std::string_view prefix = {});

}  // namespace fedbench
