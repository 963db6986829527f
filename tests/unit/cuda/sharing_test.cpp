// What the jobs on one GPU share: its memory, cuDNN's plans, the checks, and the capture lock.
#include <future>

#include "core/error.hpp"
#include "kernels/verify/large_convolutions.hpp"
#include "tests/support/cuda_host/on_stand_in.hpp"
#include "tests/support/expect_cases.hpp"

namespace fedbench {
namespace {

class Sharing : public OnStandIn {
 protected:
  /// Does `intrusion` on another thread while this one captures a graph. With the capture lock the
  /// intruder waits; without, it ends at once and has broken the capture.
  void capture_beside(const std::function<void()>& intrusion) {
    const auto stream = gpu->open_stream();
    const Buffer x = to_device<float>(*stream, std::vector<float>(8, 1.5F));
    const Buffer y = gpu->allocate(8 * sizeof(Bfloat16));
    const auto program =
        stream->compile({{op::RoundToBfloat16{8, x.as<float>(), y.as<Bfloat16>()}}});
    program->launch();
    stream->fill(y.as(), 0, y.bytes());
    std::future<void> intruder;
    cuda_host::on_capture = [&] {
      intruder = std::async(std::launch::async, intrusion);
      intruder.wait_for(std::chrono::milliseconds(200));
    };
    EXPECT_NO_THROW(program->launch());
    intruder.get();
    EXPECT_EQ(to_float(to_host(*stream, y.as<Bfloat16>(), 8)[7]), 1.5F);
  }
};

TEST_F(Sharing, ACaptureSurvivesAnotherThreadsRelease) {
  Buffer other = gpu->allocate(1);
  capture_beside([&] { other = {}; });
}

TEST_F(Sharing, ACaptureSurvivesAnotherThreadsNewStream) {
  capture_beside([&] { gpu->open_stream(); });
}

TEST_F(Sharing, ACaptureSurvivesAnotherThreadsFirstConvolution) {
  const auto other = gpu->open_stream();
  const PreparedCase prepared = prepare(case_named("convolution/3x3"), *other);
  capture_beside([&] { other->run(prepared.op); });
}

TEST_F(Sharing, MemoryIsDroppedWithoutWaitingForTheDeviceAndOutlastsItsQueuedWork) {
  for (const bool pools : {true, false}) {
    cuda_host::has_memory_pools = pools;
    const std::unique_ptr<Device> device(fedbench_open_cuda(0));
    const auto stream = device->open_stream();
    const Buffer kept = device->allocate(4);
    const int waits = cuda_host::device_waits;
    {
      const Buffer dropped = device->allocate(4);
      stream->fill(dropped.as(), 7, 4);
      stream->copy(kept.as(), dropped.as(), 4);
    }
    EXPECT_EQ(cuda_host::device_waits, waits + (pools ? 0 : 1));
    EXPECT_THAT(to_host(*stream, kept.as<std::uint8_t>(), 4), ::testing::Each(7));
  }
}

TEST_F(Sharing, ASecondStreamMakesNoPlan) {
  const int before = cuda_host::plans_made;
  ASSERT_TRUE(check_case(case_named("convolution/3x3"), *gpu->open_stream()).passed());
  const int after = cuda_host::plans_made;
  EXPECT_GT(after, before);
  ASSERT_TRUE(check_case(case_named("convolution/3x3"), *gpu->open_stream()).passed());
  EXPECT_EQ(cuda_host::plans_made, after);
}

using RealShapes = OnStandIn;

TEST_F(RealShapes, PassTheirCheckInEveryConvolutionCase) {
  for (const Precision precision : gpu->info().precisions) {
    const auto stream = gpu->open_stream({.precision = precision, .check_convolutions = true});
    for (const OpCase& op_case : op_cases()) {
      if (!op_case.name.starts_with("convolution") || op_case.tier == Tier::benchmark ||
          !op_case.suits(precision)) {
        continue;
      }
      EXPECT_NO_THROW(stream->compile({{prepare(op_case, *stream).op}})) << op_case.name;
    }
  }
}

TEST_F(RealShapes, StopAnEngineThatIsWrongOnlyAtTheirSize) {
  cuda_host::wrong_from_size = 4096;
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const StreamOptions options{.precision = precision, .check_convolutions = true};
    const auto stream = gpu->open_stream(options);
    ASSERT_TRUE(check_case(case_named("convolution/3x3"), *stream).passed());
    for (const Window window : {Window{}, Window{3, 3, 1, 1, 1}}) {
      for (const auto pass :
           {ConvolutionPass::forward, ConvolutionPass::input_gradient,
            ConvolutionPass::added_input_gradient, ConvolutionPass::weight_gradient}) {
        const PreparedCase large =
            prepare(large_convolution(pass, {{2, 6, 6, 64}, 64, window}), *stream);
        EXPECT_THROW(stream->compile({{large.op}}), CheckFailed);
        EXPECT_THROW(stream->run(large.op), CheckFailed);
      }
    }
  }
}

}  // namespace
}  // namespace fedbench
