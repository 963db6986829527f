// Builds cuDNN's execution plans for a convolution. This needs no GPU, only a description of one.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "kernels/cuda/convolution_call.hpp"
#include "kernels/cuda/cudnn_descriptor.hpp"

namespace fedbench::cuda {

/// A plan that needs more workspace is a last resort. The limit is fixed, so that the choice never
/// depends on free memory.
inline constexpr std::size_t kAmpleWorkspaceBytes = std::size_t{1} << 30;

/// The GPU to plan for: a handle's, or one that a CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR describes.
struct PlanTarget {
  cudnnHandle_t handle = nullptr;
  std::optional<Descriptor> described;
};

struct Plan {
  Descriptor execution;
  Descriptor engine;
  std::size_t workspace_bytes = 0;

  /// The bias must have the convolution's element type: cuDNN has no engine for mixed types.
  void execute(cudnnHandle_t handle, const ConvolutionCall& call, void* workspace) const;
};

bool has_note(const Descriptor& engine, cudnnBackendNumericalNote_t note);

/// Returns 1 to `most` plans in the (repeatable) order of cuDNN's heuristics, or throws. Each is
/// precompiled, and respects the problem's precision and determinism. A deterministic problem is
/// never timed, so its tensor-core plans come first unless it is in fp32.
std::vector<Plan> plans_for(const Problem& problem, const PlanTarget& target, std::size_t most);

}  // namespace fedbench::cuda
