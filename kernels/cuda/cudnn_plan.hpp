// From a convolution to cuDNN's execution plans. It needs no GPU, only a description of one.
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

  /// The call's bias must be of the convolution's element: cuDNN has no engine for a mix.
  void execute(cudnnHandle_t handle, const ConvolutionCall& call, void* workspace) const;
};

bool has_note(const Descriptor& engine, cudnnBackendNumericalNote_t note);

/// At least one and at most `most`, in the order of cuDNN's heuristics, which repeat. Each keeps
/// the problem's precision and determinism, and is precompiled. A deterministic problem, which is
/// never timed, has those on tensor cores first unless it is in fp32. Throws if there is none.
std::vector<Plan> plans_for(const Problem& problem, const PlanTarget& target, std::size_t most);

}  // namespace fedbench::cuda
