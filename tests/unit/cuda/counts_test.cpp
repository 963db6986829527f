// What the eight CNNs ask of a GPU at full size. These are counts, which need no GPU, and not
// times.
#include <fmt/format.h>

#include "models/architectures.hpp"
#include "models/compile/folding.hpp"
#include "tests/support/cuda_host/on_stand_in.hpp"
#include "tests/support/expect_cases.hpp"

namespace fedbench {
namespace {

/// The steps of the ensemble's models at batch 16 and 224 px, with addresses that nothing may read.
std::vector<Step> steps_of_the_eight(bool training, bool fused) {
  std::vector<Step> all;
  for (const Architecture& model : timm_architectures()) {
    if (model.name == "resnet18") continue;
    const Graph graph = build_model({.architecture = std::string(model.name), .input_size = 224});
    const StepKind kind{training, 16, Element::bfloat16, 0, false, fused};
    Arena arena;
    lower(graph, {}, kind, {}, arena);
    arena.plan();
    arena.rewind(std::bit_cast<std::byte*>(std::uintptr_t{1} << 40));
    std::ranges::copy(lower(graph, {}, kind, {}, arena), std::back_inserter(all));
  }
  return all;
}

double bytes_of(const std::vector<Step>& steps) {
  double bytes = 0;
  for (const Step& step : steps) bytes += cost_of(step.op).bytes;
  return bytes;
}

TEST(CudaCounts, FoldingTakesThreeTenthsOffThePredictionsBytes) {
  std::vector<Step> steps = steps_of_the_eight(false, false);
  const double separate = bytes_of(steps);
  std::erase_if(steps, [](const Step& step) { return name_of(step.op) != "normalise"; });
  const double folded = bytes_of(steps_of_the_eight(false, true));
  fmt::print("A batch moves {:.0f} MB, with {:.0f} in batch norms, or folded {:.0f}\n",
             separate / 1e6, bytes_of(steps) / 1e6, folded / 1e6);
  // 33% below steps with nothing fused is 30% below those that fuse VGG's biases alone.
  EXPECT_LE(folded, 0.67 * separate);
}

TEST(CudaCounts, ATrainingStepMeasuresEveryBatchNormInTheOpThatAppliesIt) {
  int norms = 0;
  int small = 0;
  for (const Step& step : steps_of_the_eight(true, true)) {
    EXPECT_FALSE(std::holds_alternative<op::Moments>(step.op));
    const auto* norm = std::get_if<op::NormaliseGradient>(&step.op);
    norms += norm != nullptr ? 1 : 0;
    small += norm != nullptr && norm->shape.size() * sizeof(Bfloat16) <= 4 << 20 ? 1 : 0;
  }
  fmt::print("{} of {} batch norms have at most 4 MiB\n", small, norms);
  EXPECT_GT(small, norms / 2);
}

class CudaBatchNorm : public OnStandIn {
 protected:
  /// The kernels that the case launches at that shape, and all its operands afterwards.
  std::pair<std::int64_t, std::vector<std::byte>> run(const char* name, std::array<int, 4> shape) {
    const auto stream = gpu->open_stream({.precision = Precision::bf16});
    const PreparedCase prepared = prepare(case_named(name).resized(shape).value(), *stream);
    stream->synchronise();
    const std::int64_t before = cuda_host::counts.kernels;
    stream->run(prepared.op);
    std::vector<std::byte> bytes;
    for (const Operand& operand : prepared.operands)
      std::ranges::copy(to_host(*stream, operand.buffer.as(), operand.buffer.bytes()),
                        std::back_inserter(bytes));
    return {cuda_host::counts.kernels - before, bytes};
  }

  static constexpr std::array kEachWay{"batch_norm/whole_32x112x112x128",
                                       "normalise_gradient/relu_32x112x112x128"};
};

TEST_F(CudaBatchNorm, IsOneKernelEachWayUpTo4MiB) {
  for (const char* name : kEachWay) {
    EXPECT_EQ(run(name, {16, 16, 16, 512}).first, 1) << name;
    EXPECT_EQ(run(name, {16, 16, 16, 520}).first, 2) << name;
  }
}

TEST_F(CudaBatchNorm, IsTwoKernelsWithTheSameBitsOnAGpuThatCannotHoldItsBlocks) {
  for (const char* name : kEachWay) {
    cuda_host::multiprocessors = cuda_host::kHopperMultiprocessors;
    const auto whole = run(name, {2, 14, 14, 136});
    cuda_host::multiprocessors = 1;
    const auto halves = run(name, {2, 14, 14, 136});
    EXPECT_EQ(halves.first, 2 * whole.first);
    EXPECT_TRUE(halves.second == whole.second);
  }
}

}  // namespace
}  // namespace fedbench
