// Fusing steps, making activations again and stepping each filter at once save time and memory, and
// may change no bit.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "kernels/cpu/convolution/fusion.hpp"
#include "kernels/cpu/cpu_device.hpp"
#include "kernels/host_device.hpp"
#include "models/architectures.hpp"
#include "models/network_cost.hpp"
#include "tests/support/small_graphs.hpp"

namespace fedbench::fixtures {
namespace {

/// The CPU's kernels, one step at a time. It counts the steps at which the CPU would fuse.
class StepwiseStream final : public HostStream {
 public:
  explicit StepwiseStream(Device& cpu)
      : HostStream(cpu, {.recompute = false}), inner_(cpu.open_stream()) {}
  void run(const Op& op) override { inner_->run(op); }
  std::unique_ptr<Program> compile(std::vector<Step> steps) override {
    for (std::span<const Step> rest = steps; !rest.empty(); rest = rest.subspan(1)) {
      fusions += cpu::find_fusion(rest, [](const Op&) { return true; }) ? 1 : 0;
    }
    return Stream::compile(std::move(steps));
  }

  int fusions = 0;

 private:
  std::unique_ptr<Stream> inner_;
};

TrainingOptions training_from(int first_trained_stage) {
  return {.batch = 3, .first_trained_stage = first_trained_stage, .keep_gradients = false};
}

std::vector<float> tame_weights(const Graph& graph) {
  std::vector<float> weights = random_weights(graph, {1});
  for (float& weight : std::span(weights).first(graph.filters_end)) weight /= 4;
  return weights;
}

/// The weights after a full and a short step, and then the predictions.
std::vector<float> outcome(Stream& stream, const Graph& graph, const TrainingOptions& training,
                           bool corrected = false) {
  Network network(stream, graph, training);
  network.set_weights(tame_weights(graph));
  const std::vector<float> reference = random_weights(graph, {3});
  if (corrected) network.correct_steps({.proximal = 0.5F, .reference = reference.data()});
  const DeviceImages images = random_images(stream, 5, graph.input_size());
  EXPECT_TRUE(std::isfinite(network.train(images, first_images(5), {2})));
  std::vector<float> result = network.weights();
  for (const float value : network.predict(images, first_images(5))) result.push_back(value);
  return result;
}

}  // namespace

TEST(Shortcuts, ChangeNoBitOfRandomGraphs) {
  const auto device = open_cpu_device();
  const auto stream = device->open_stream();
  StepwiseStream stepwise(*device);
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Graph graph = random_graph({seed}, true, seed % 3 == 2);
    const TrainingOptions training = training_from(seed % 3 == 0 ? 1 : 0);
    EXPECT_TRUE(outcome(*stream, graph, training) == outcome(stepwise, graph, training)) << seed;
  }
  EXPECT_GT(stepwise.fusions, 30);
}

TEST(Shortcuts, ChangeNoBitOfAnyArchitecture) {
  const auto device = open_cpu_device();
  const auto stream = device->open_stream();
  for (const Architecture& architecture : timm_architectures()) {
    StepwiseStream stepwise(*device);
    const Graph graph = build_model({std::string(architecture.name), 2, 32, 0.125});
    for (const int first : {0, graph.stages / 2}) {
      const TrainingOptions training = training_from(first);
      EXPECT_TRUE(outcome(*stream, graph, training) == outcome(stepwise, graph, training))
          << architecture.name << " from stage " << first;
    }
    EXPECT_GT(stepwise.fusions, 0) << architecture.name;
  }
}

// This network's hidden layer is dense, and plain SGD is fused with its gradient.
TEST(Shortcuts, ChangeNoBitWithAnyOptimiserOrCorrection) {
  const auto device = open_cpu_device();
  const auto stream = device->open_stream();
  StepwiseStream stepwise(*device);
  for (const double width : {0.25, 0.6}) {
    const Graph graph = build_model({"cross_device_cnn", 2, 14, width});
    for (const auto& [optimiser, momentum] : {std::pair{OptimiserKind::adam, 0.0F},
                                              {OptimiserKind::sgd, 0.0F},
                                              {OptimiserKind::sgd, 0.9F}}) {
      TrainingOptions training = training_from(0);
      training.optimiser = optimiser;
      training.momentum = momentum;
      for (const bool corrected : {false, true}) {
        EXPECT_TRUE(outcome(*stream, graph, training, corrected) ==
                    outcome(stepwise, graph, training, corrected))
            << width << " " << momentum << " " << corrected;
      }
    }
  }
}

// Only large outputs are convolved again. The full batch decides that, so a short one shows it.
TEST(Shortcuts, ConvolvingAgainChangesNoBit) {
  const auto device = open_cpu_device();
  for (const char* name : {"resnet50", "resnet152v2", "vgg16"}) {
    const Graph graph = build_model({name, 2, 32, 0.25});
    const auto step = [&](bool recompute) {
      const auto stream = device->open_stream({.recompute = recompute});
      Network network(*stream, graph, {.batch = 2048, .keep_gradients = false});
      network.set_weights(tame_weights(graph));
      EXPECT_TRUE(
          std::isfinite(network.train(random_images(*stream, 3, 32), first_images(3), {2})));
      return std::pair{network.weights(), count_of<op::Convolution>(network.training_steps())};
    };
    const auto [weights, convolutions] = step(true);
    const auto [plain_weights, plain_convolutions] = step(false);
    EXPECT_TRUE(weights == plain_weights) << name;
    EXPECT_GT(convolutions, plain_convolutions) << name;
  }
}

TEST(Shortcuts, GradientsThatAreNotKeptTakeNoMemoryAndCannotBeRead) {
  const Graph graph = build_model({"resnet50", 2, 32, 0.125});
  const auto bytes = [&](bool keep) {
    return training_bytes(graph, {.keep_gradients = keep}, Precision::fp32, true).state;
  };
  EXPECT_EQ(bytes(true) - bytes(false), 4.0 * static_cast<double>(graph.filters_end));

  const auto device = open_cpu_device();
  const auto stream = device->open_stream();
  Network network(*stream, graph, training_from(0));
  network.set_weights(tame_weights(graph));
  network.train(random_images(*stream, 3, 32), first_images(3), {2});
  EXPECT_THROW(std::ignore = network.gradients(), std::logic_error);
}

TEST(Shortcuts, RecomputingSavesAThirdOfTheActivations) {
  for (const char* name : {"densenet121", "inceptionv3", "mobilenetv2", "resnet50", "xception"}) {
    const Graph graph = build_model({name, 2, 224});
    const auto bytes = [&](bool recompute) {
      return training_bytes(graph, {}, Precision::fp32, recompute).activations;
    };
    EXPECT_LT(bytes(true), bytes(false) * 2 / 3) << name;
  }
}

TEST(Recomputation, IsOnlyForANetworkThatOutgrowsItsShareOfAGpu) {
  const DeviceInfo gpu{.kind = DeviceKind::cuda, .memory_bytes = std::size_t{16} << 30};
  const StreamOptions eight_jobs{.precision = Precision::bf16, .ample_bytes = ample_bytes(gpu, 8)};
  const Graph light = build_model({.architecture = "mobilenetv2"});
  const Graph heavy = build_model({.architecture = "resnet152v2"});
  EXPECT_FALSE(Network::recomputes(light, {}, eight_jobs));
  EXPECT_TRUE(Network::recomputes(heavy, {}, eight_jobs));
  EXPECT_FALSE(Network::recomputes(heavy, {}, {.ample_bytes = ample_bytes(gpu, 1)}));
  EXPECT_TRUE(Network::recomputes(light, {}, {.ample_bytes = ample_bytes({}, 1)}));
}

}  // namespace fedbench::fixtures
