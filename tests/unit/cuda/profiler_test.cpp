#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <thread>

#include "tests/support/cuda_host/on_stand_in.hpp"

namespace fedbench {
namespace {

using CudaProfiler = OnStandIn;

TEST_F(CudaProfiler, RefusesRangesAndSwitchesThatDoNotBalance) {
  EXPECT_DEATH(gpu->pop_range(), "had not begun");
  EXPECT_DEATH(std::thread([this] { gpu->push_range("left open"); }).join(),
               "inside an NVTX range");
  EXPECT_THROW(gpu->stop_profiler(), std::runtime_error);
  static_cast<void>(cudaGetLastError());
}

}  // namespace
}  // namespace fedbench
