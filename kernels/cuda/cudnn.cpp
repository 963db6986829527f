#include "kernels/cuda/cudnn.hpp"

#include <algorithm>
#include <bit>

#include "kernels/cuda/event.hpp"

namespace fedbench::cuda {
namespace {

Owned<cudnnHandle_t, cudnnDestroy> new_handle() {
  const auto lock = exclude_captures();
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  return Owned<cudnnHandle_t, cudnnDestroy>(handle);
}

}  // namespace

PlanCache::Entry& PlanCache::find(const Problem& problem,
                                  const std::function<double(const Plan&)>& seconds_of) {
  constexpr std::size_t kTimedPlans = 10;
  std::unique_ptr<Entry>& entry = entries_[problem];
  if (entry) return *entry;
  if (!handle_) handle_ = new_handle();
  const std::vector<Plan> plans =
      plans_for(problem, {handle_.get()}, problem.deterministic ? 1 : kTimedPlans);
  std::vector<double> seconds(plans.size());
  if (plans.size() > 1) std::ranges::transform(plans, seconds.begin(), seconds_of);
  entry = std::make_unique<Entry>(plans[std::ranges::min_element(seconds) - seconds.begin()]);
  return *entry;
}

Cudnn::Cudnn(Device& device, cudaStream_t stream, PlanCache& cache)
    : device_(device), stream_(stream), cache_(cache), handle_(new_handle()) {
  check(cudnnSetStream(handle_.get(), stream), "cudnnSetStream");
}

void Cudnn::execute(const Plan& plan, const ConvolutionCall& call) {
  if (plan.workspace_bytes > workspace_.bytes()) {
    workspace_ = device_.allocate(std::bit_ceil(plan.workspace_bytes));
  }
  plan.execute(handle_.get(), call, workspace_.as());
}

/// Times a plan. The trials write to a separate buffer, since the call may accumulate into its own.
double Cudnn::seconds_of(const Plan& plan, ConvolutionCall call) {
  constexpr int kTrials = 3;
  const Buffer result =
      device_.allocate(call.problem.result().size() * size_of(call.problem.shape.element));
  call.result() = result.as();
  const Event start = new_event(cudaEventDefault);
  const Event end = new_event(cudaEventDefault);
  execute(plan, call);
  check(cudaEventRecord(start.get(), stream_), "cudaEventRecord");
  for (int trial = 0; trial < kTrials; ++trial) execute(plan, call);
  check(cudaEventRecord(end.get(), stream_), "cudaEventRecord");
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  return seconds_between(start, end) / kTrials;
}

void Cudnn::run(const ConvolutionCall& call) {
  // A plan's first run loads its kernels, which may wait for the whole device.
  std::unique_lock<std::recursive_mutex> first_run;
  PlanCache::Entry*& entry = used_[call.problem];
  if (entry == nullptr) {
    first_run = exclude_captures();
    entry = &cache_.find(call.problem, [&](const Plan& plan) { return seconds_of(plan, call); });
  }
  const std::lock_guard lock(entry->queueing);
  execute(entry->plan, call);
}

}  // namespace fedbench::cuda
