// Fusing steps and making activations again save time and memory, and may change no bit.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernels/cpu/convolution/fusion.hpp"
#include "kernels/cpu/cpu_device.hpp"
#include "kernels/host_device.hpp"
#include "models/architectures.hpp"
#include "models/network_cost.hpp"
#include "tests/engine/fixtures.hpp"

namespace fedbench::testing {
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

/// The weights after a full and a short step, and then the predictions.
std::vector<float> outcome(Stream& stream, const Graph& graph, int first_trained_stage) {
  Network network(stream, graph, {.batch = 3, .first_trained_stage = first_trained_stage});
  std::vector<float> weights = random_weights(graph, {1});
  for (float& weight : std::span(weights).first(graph.filters_end)) weight /= 4;
  network.set_weights(weights);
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
    const Graph graph = random_graph({seed}, true);
    const int first = seed % 3 == 0 ? 1 : 0;
    EXPECT_TRUE(outcome(*stream, graph, first) == outcome(stepwise, graph, first)) << seed;
  }
  EXPECT_GT(stepwise.fusions, 30);
}

TEST(Shortcuts, ChangeNoBitOfAnyArchitecture) {
  const auto device = open_cpu_device();
  const auto stream = device->open_stream();
  for (const Architecture& architecture : architectures()) {
    StepwiseStream stepwise(*device);
    const Graph graph = build_model({std::string(architecture.name), 2, 32, 0.125});
    for (const int first : {0, graph.stages / 2}) {
      EXPECT_TRUE(outcome(*stream, graph, first) == outcome(stepwise, graph, first))
          << architecture.name << " from stage " << first;
    }
    EXPECT_GT(stepwise.fusions, 0) << architecture.name;
  }
}

TEST(Shortcuts, RecomputingSavesAThirdOfTheActivations) {
  for (const char* name : {"densenet121", "mobilenetv2", "resnet50", "xception"}) {
    const Graph graph = build_model({name, 2, 224});
    const auto bytes = [&](bool recompute) {
      return training_bytes(graph, {}, Precision::fp32, recompute).activations;
    };
    EXPECT_LT(bytes(true), bytes(false) * 2 / 3) << name;
  }
}

}  // namespace fedbench::testing
