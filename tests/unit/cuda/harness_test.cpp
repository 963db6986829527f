// The stand-in has to catch the mistakes that a GPU would punish.
#include <utility>

#include <cuda_host_launch.hpp>

#include "kernels/cuda/cuda_stream.hpp"
#include "tests/support/cuda_host/on_stand_in.hpp"
#include "tests/support/expect_cases.hpp"

namespace fedbench {
namespace {

using ::testing::ThrowsMessage;

class Harness : public OnStandIn {
 protected:
  static cudaStream_t native(const Stream& of) {
    return static_cast<const cuda::CudaStream&>(of).native();
  }
  [[nodiscard]] op::RoundToBfloat16 rounding(const float* from, int count = 8) const {
    return {count, from, y.as<Bfloat16>()};
  }
  int first_byte() { return to_host(*stream, x.as<std::uint8_t>(), 1)[0]; }
  void make_wait(const Stream& waiter, const Stream& awaited) {
    cudaEvent_t event = nullptr;
    ASSERT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
    ASSERT_EQ(cudaEventRecord(event, native(awaited)), cudaSuccess);
    waited = cudaStreamWaitEvent(native(waiter), event, 0);
    cudaEventDestroy(event);
  }
  void begin_capture() {
    ASSERT_EQ(cudaStreamBeginCapture(native(*stream), cudaStreamCaptureModeThreadLocal),
              cudaSuccess);
  }
  cudaError_t end_capture() {
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(native(*stream), &graph);
    cudaGraphDestroy(graph);
    return status;
  }
  void TearDown() override { cudaGetLastError(); }

  std::unique_ptr<Stream> stream = gpu->open_stream();
  std::unique_ptr<Stream> side = gpu->open_stream();
  Buffer x = gpu->allocate(8 * sizeof(float));
  Buffer y = gpu->allocate(16 * sizeof(Bfloat16));
  cudaError_t waited = cudaSuccess;
};

TEST_F(Harness, CatchesARemovedBarrier) {
  // Two cases for each kernel, since shared memory keeps what the last launch left in it.
  const auto failures = [&] {
    int count = 0;
    for (const Order order : {Order::forward, Order::backward}) {
      cuda_host::order = order;
      for (const char* name : {"moments/plain_many_rows", "moments/large_mean_small_variance",
                               "loss/train_many_rows", "loss/train_two_classes"}) {
        count += check_case(case_named(name), *gpu->open_stream()).passed() ? 0 : 1;
      }
    }
    return count;
  };
  cuda_host::barriers_met.clear();
  ASSERT_EQ(failures(), 0);
  ASSERT_GT(cuda_host::barriers_met.size(), 1U);
  std::vector<int> unnoticed;
  for (const int line : std::set(cuda_host::barriers_met)) {
    cuda_host::removed_barrier = line;
    const auto note = [&](int status) {
      if (status == 0) unnoticed.push_back(line);
      return true;
    };
    EXPECT_EXIT(std::_Exit(failures()), note, "");  // Divergence ends the process.
  }
  // The barrier before a block announces its arrival matters only to blocks that run at once.
  EXPECT_THAT(unnoticed, ::testing::SizeIs(::testing::Le(1)));
}

TEST_F(Harness, CatchesThreadsThatDivergeAtABarrier) {
  void (*kernel)() = [] {
    if (threadIdx.x < 32) __syncthreads();
  };
  const auto run = [&] {
    cuda_host::launch(kernel, {1, 64}, native(*stream));
    stream->synchronise();
  };
  EXPECT_DEATH(run(), "threads diverge");
}

TEST_F(Harness, PoisonsNewMemoryAndWhatLiesPastItsEnd) {
  EXPECT_EQ(first_byte(), 0xFF);
  stream->fill(x.as(), 0, x.bytes());
  stream->run(rounding(x.as<float>(), 16));
  const std::vector<Bfloat16> rounded = to_host(*stream, y.as<Bfloat16>(), 16);
  EXPECT_EQ(to_float(rounded[7]), 0);
  EXPECT_TRUE(std::isnan(to_float(rounded[8])));
  EXPECT_THAT([&] { to_host(*stream, x.as<float>(), 9); },
              ThrowsMessage<std::runtime_error>(HasSubstr("past the end")));
}

// Only the sanitised build of these tests runs this one.
TEST_F(Harness, DISABLED_SanitizersCatchAReadPastTheEndAndAMisalignedOne) {
  const auto run = [&](const Op& op) {
    stream->run(op);
    stream->synchronise();
  };
  EXPECT_DEATH(run(rounding(x.as<float>(), 16)), "AddressSanitizer.*READ");
  EXPECT_DEATH(run(rounding(x.as<float>() + 1, 4)), "misaligned address");
}

TEST_F(Harness, CatchesAHostPointerInAKernelALibraryAndACopy) {
  std::vector<float> host(8);
  const auto refused = ThrowsMessage<std::runtime_error>(HasSubstr("a host pointer"));
  if (cuda_host::kChecksArguments) {
    EXPECT_THAT([&] { stream->run(rounding(host.data())); }, refused);
  }
  const op::MatrixProduct product{1, 1, 8, host.data(), false, x.as<float>(), false, y.as<float>()};
  EXPECT_THAT([&] { stream->run(product); }, refused);
  EXPECT_THAT([&] { stream->copy(x.as(), host.data(), x.bytes()); }, refused);
}

TEST_F(Harness, CatchesTheHostReadingDeviceMemory) {
  stream->run(rounding(x.as<float>()));
  stream->synchronise();
  EXPECT_EXIT(std::_Exit(*x.as<volatile char>()), ::testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Harness, CatchesAGraphThatOutlivesItsMemory) {
  if (!cuda_host::kChecksArguments) GTEST_SKIP() << "this compiler cannot clear padding";
  const auto program = stream->compile({{rounding(x.as<float>())}});
  program->launch();
  program->launch();
  x = {};
  EXPECT_DEATH((program->launch(), stream->synchronise()), "freed");
}

TEST_F(Harness, EnforcesTheLimitsOfALaunch) {
  const auto status_of = [&](dim3 grid, dim3 block) {
    cuda_host::launch(+[] {}, {grid, block}, native(*stream));
    return cudaGetLastError();
  };
  EXPECT_EQ(status_of({1, 2, 3}, {4, 4, 64}), cudaSuccess);
  EXPECT_EQ(status_of(0, 32), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status_of({1, 65536}, 32), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status_of(1, {32, 33}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status_of(1, {1, 1, 65}), cudaErrorInvalidConfiguration);
}

TEST_F(Harness, GivesABlockOnlyTheSharedMemoryThatWasAskedForAndPoisonsIt) {
  void (*kernel)(float*) = [](float* out) {
    out[blockIdx.x] = std::exchange(cuda_host::dynamic_shared[0], 1);
  };
  const auto status_with = [&](std::size_t bytes) {
    cuda_host::launch(kernel, {2, 1, bytes}, native(*stream), x.as<float>());
    return cudaGetLastError();
  };
  const auto allow = [&](int bytes) {
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  };
  stream->fill(x.as(), 0, x.bytes());
  EXPECT_EQ(status_with(49 << 10), cudaErrorInvalidValue);
  EXPECT_EQ(allow(49 << 10), cudaSuccess);
  EXPECT_EQ(status_with(49 << 10), cudaSuccess);
  EXPECT_EQ(allow(228 << 10), cudaErrorInvalidValue);
  EXPECT_THAT(to_host(*stream, x.as<float>(), 2), ::testing::Each(::testing::IsNan()));
}

TEST_F(Harness, LandsACopyOnlyAtASynchronisation) {
  std::uint8_t byte = 0;
  ASSERT_EQ(cudaMemcpyAsync(&byte, x.as(), 1, cudaMemcpyDeviceToHost, native(*stream)),
            cudaSuccess);
  side->synchronise();
  EXPECT_EQ(byte, 0);
  stream->synchronise();
  EXPECT_EQ(byte, 0xFF);
}

TEST_F(Harness, ExposesAMissingJoinInOneOrderAndAMissingForkInTheOther) {
  side->fill(x.as(), 1, 1);
  stream->fill(x.as(), 2, 1);
  make_wait(*stream, *side);
  EXPECT_EQ(first_byte(), 1);

  cuda_host::order = Order::backward;
  stream->fill(x.as(), 3, 1);
  side->fill(x.as(), 4, 1);
  make_wait(*stream, *side);
  EXPECT_EQ(first_byte(), 3);
}

TEST_F(Harness, CaptureRunsNothingAndRefusesToAllocateOrWait) {
  begin_capture();
  stream->fill(x.as(), 1, 1);
  EXPECT_EQ(end_capture(), cudaSuccess);
  EXPECT_EQ(first_byte(), 0xFF);

  begin_capture();
  EXPECT_THROW(gpu->allocate(1), std::runtime_error);
  EXPECT_EQ(end_capture(), cudaErrorStreamCaptureInvalidated);
  begin_capture();
  EXPECT_THROW(stream->synchronise(), std::runtime_error);
  EXPECT_EQ(end_capture(), cudaErrorStreamCaptureInvalidated);
}

TEST_F(Harness, CaptureRefusesAnUnjoinedStreamAndAnOutsideEvent) {
  begin_capture();
  make_wait(*side, *stream);
  side->fill(x.as(), 1, 1);
  EXPECT_EQ(end_capture(), cudaErrorStreamCaptureUnjoined);

  begin_capture();
  make_wait(*stream, *side);
  EXPECT_EQ(waited, cudaErrorStreamCaptureIsolation);
  EXPECT_EQ(end_capture(), cudaErrorStreamCaptureInvalidated);
}

}  // namespace
}  // namespace fedbench
