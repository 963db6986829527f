// Convolutions through cuDNN's graph API.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "kernels/cuda/cudnn_plan.hpp"
#include "kernels/cuda/handles.hpp"

namespace fedbench::cuda {

/// One plan for each problem, shared by all the streams of a GPU.
class PlanCache {
 public:
  struct Entry {
    explicit Entry(Plan chosen) : plan(std::move(chosen)) {}

    Plan plan;
    /// Held while the plan is queued: not every engine lets two threads do that at once.
    std::mutex queueing;
  };

  /// Returns the problem's plan, made on first use; the caller must hold exclude_captures(). If the
  /// problem need not be deterministic, `seconds_of` times the candidates.
  Entry& find(const Problem& problem, const std::function<double(const Plan&)>& seconds_of);

 private:
  Owned<cudnnHandle_t, cudnnDestroy> handle_;  ///< Plans are made with it, so it outlives them.
  std::map<Problem, std::unique_ptr<Entry>> entries_;
};

/// One stream's handle and workspace. A problem's first run may allocate and wait, so every op of a
/// graph must have run once before it is captured.
class Cudnn {
 public:
  Cudnn(Device& device, cudaStream_t stream, PlanCache& cache);

  void run(const ConvolutionCall& call);

  /// The workspace is replaced when a plan needs more, so a captured graph must keep a copy.
  [[nodiscard]] const Buffer& workspace() const { return workspace_; }

 private:
  void execute(const Plan& plan, const ConvolutionCall& call);
  double seconds_of(const Plan& plan, ConvolutionCall call);

  Device& device_;
  cudaStream_t stream_;
  PlanCache& cache_;
  Buffer workspace_;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  std::map<Problem, PlanCache::Entry*> used_;  ///< The problems that have run on this stream.
};

}  // namespace fedbench::cuda
