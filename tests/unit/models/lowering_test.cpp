#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu/cpu_device.hpp"
#include "kernels/host_device.hpp"
#include "kernels/reference/reference_device.hpp"
#include "models/architectures.hpp"
#include "tests/support/small_graphs.hpp"

namespace fedbench::fixtures {
namespace {

/// Passes for a GPU, and runs each overlapping step as late as it may.
class LateDevice final : public HostDevice {
 public:
  LateDevice() : HostDevice({.kind = DeviceKind::cuda, .precisions = {Precision::fp32}}) {}
  int delayed = 0;

 private:
  class LateStream final : public HostStream {
   public:
    explicit LateStream(LateDevice& device) : HostStream(device, {}), owner_(device) {}
    void run(const Op& op) override { inner_->run(op); }
    std::unique_ptr<Program> compile(std::vector<Step> steps) override {
      std::vector<Step> late;
      for (int due = 0; due < std::ssize(steps); ++due) {
        if (steps[due].overlap == 0) late.push_back(steps[due]);
        for (int index = 0; index < due; ++index) {
          if (index + steps[index].overlap != due) continue;
          late.push_back(steps[index]);
          ++owner_.delayed;
        }
      }
      return Stream::compile(late);
    }

   private:
    LateDevice& owner_;
    std::unique_ptr<Stream> inner_ = owner_.cpu_->open_stream();
  };
  std::unique_ptr<Stream> make_stream(const StreamOptions& /*options*/) override {
    return std::make_unique<LateStream>(*this);
  }
  std::unique_ptr<Device> cpu_ = open_cpu_device();
};

/// The gradients if they are kept, and else the weights.
std::vector<float> step_on(Device& device, const Graph& graph, RandomKey key, bool keep_gradients) {
  const auto stream = device.open_stream();
  Network network(*stream, graph, {.batch = 4, .keep_gradients = keep_gradients});
  network.set_weights(random_weights(graph, key));
  network.train(random_images(*stream, 3), first_images(3), key);
  return keep_gradients ? network.gradients() : network.weights();
}

/// The slope of the loss along a random direction, by the gradient and by central differences.
std::pair<double, double> slopes(Stream& stream, const Graph& graph, RandomKey key, float step) {
  Network network(stream, graph, {.batch = 3});
  const DeviceImages images = random_images(stream, 3);
  const std::vector<float> start = random_weights(graph, key);
  const std::vector<float> direction = random_weights(graph, key.with("direction"));
  const auto loss_at = [&](float distance) {
    std::vector<float> weights = start;
    for (int i = 0; i < graph.trainable_end; ++i) weights[i] += distance * direction[i];
    network.set_weights(weights);
    return network.train(images, first_images(3), key);
  };
  const double measured = (loss_at(step) - loss_at(-step)) / (2 * step);
  loss_at(0);
  const std::vector<float> gradients = network.gradients();
  return {std::inner_product(gradients.begin(), gradients.end(), direction.begin(), 0.0), measured};
}

}  // namespace

TEST(Lowering, GradientsOfRandomGraphsMatchFiniteDifferences) {
  const auto device = open_reference_device();
  const auto stream = device->open_stream();
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Graph graph = random_graph({seed}, seed % 2 == 1, seed % 3 == 2);
    // A kink within reach spoils one draw of the weights; a wrong gradient spoils them all.
    double error = 1;
    for (int draw = 0; draw < 4; ++draw) {
      const auto [computed, measured] = slopes(*stream, graph, RandomKey{seed}.with(draw), 2e-4F);
      error = std::min(error, std::abs(computed - measured) / (0.3 + std::abs(measured)));
    }
    EXPECT_LT(error, 3e-3) << "seed " << seed;
  }
}

TEST(Lowering, OverlappingStepsMayRunAsLateAsTheySay) {
  const auto cpu = open_cpu_device();
  LateDevice late;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const Graph graph = random_graph({seed}, true, seed % 3 == 2);
    for (const bool keep : {true, false}) {
      EXPECT_EQ(step_on(late, graph, {seed}, keep), step_on(*cpu, graph, {seed}, keep)) << seed;
    }
  }
  EXPECT_GT(late.delayed, 100);
}

TEST(Lowering, ResNetNeedsNoSeparateSumOrActivation) {
  const auto device = open_cpu_device();
  const auto stream = device->open_stream({.recompute = false});
  Network network(*stream, build_model({"resnet50", 2, 32, 0.125}));
  const std::vector<Step> steps = network.training_steps();
  EXPECT_EQ(count_of<op::Normalise>(steps), 53);
  EXPECT_EQ(count_of<op::Combine>(steps), 1);  // The classifier's bias.
}

TEST(Lowering, OnlyAConvolutionBeforeAMaxPoolHasASparseGradient) {
  const auto device = open_cpu_device();
  const auto stream = device->open_stream();
  for (const auto& [name, wanted] : {std::pair{"vgg16", 5}, {"resnet50", 0}}) {
    Network network(*stream, build_model({name, 2, 32, 0.125}));
    const auto is_sparse = [](const Step& step) {
      const auto* op = std::get_if<op::ConvolutionWeightGradient>(&step.op);
      return op != nullptr && op->sparse;
    };
    EXPECT_EQ(std::ranges::count_if(network.training_steps(), is_sparse), wanted) << name;
  }
}

TEST(Lowering, DenseNetMeasuresAndCopiesEachLayersOutputOnce) {
  const auto device = open_cpu_device();
  const auto stream = device->open_stream();
  Network network(*stream, build_model({"densenet121", 2, 32, 0.25}));
  std::int64_t measured = 0;
  std::int64_t convolved = 0;
  for (const Step& step : network.training_steps()) {
    if (const auto* op = std::get_if<op::Moments>(&step.op)) measured += op->shape.size();
    if (const auto* op = std::get_if<op::Convolution>(&step.op))
      convolved += op->shape.output().size();
  }
  EXPECT_LE(measured, convolved);
  EXPECT_EQ(count_of<op::Combine>(network.training_steps()), 2 * 58 + 1);
}

}  // namespace fedbench::fixtures
