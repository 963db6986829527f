#include "tests/support/pytorch_trace.hpp"

#include "kernels/cpu/cpu_device.hpp"
#include "kernels/reference/reference_device.hpp"

namespace fedbench {
namespace {

TEST(PyTorchTrace, TheReferenceFollowsIt) {
  fixtures::expect_pytorchs_trace(*open_reference_device());
}

TEST(PyTorchTrace, TheCpuFollowsIt) { fixtures::expect_pytorchs_trace(*open_cpu_device()); }

}  // namespace
}  // namespace fedbench
