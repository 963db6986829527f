// Ten training steps of a small CNN, held to PyTorch's as tests/peers/make_trace.py stored them.
#pragma once

#include <gmock/gmock.h>

#include "models/safetensors.hpp"
#include "models/weights.hpp"
#include "tests/support/small_graphs.hpp"

namespace fedbench::fixtures {

inline Graph traced_cnn() {
  GraphBuilder net(12, {.mean = {0.5F, 0.5F, 0.5F}, .deviation = {0.25F, 0.25F, 0.25F}});
  Value x = net.convolution("stem", GraphBuilder::input(), 8, square(3, 2, 1));
  x = net.relu(net.batch_norm("bn1", x));
  const Value branch = net.convolution("depthwise", x, 8, square(3, 1, 1), 8);
  x = net.add(x, net.relu6(net.batch_norm("bn2", branch)));
  x = net.concat({net.max_pool(x, square(3, 2, 1)), net.average_pool(x, square(3, 2, 1))});
  x = net.relu(net.bias("pointwise", net.convolution("pointwise", x, 8, square(1))));
  x = net.global_pool(x);
  net.next_stage();
  net.dense("head", x, 3);
  return std::move(net).finish();
}

/// The largest absolute error in the losses, the final weights and the probabilities after them.
inline float error_against_pytorch(Device& device, const TrainingOptions& options) {
  const std::filesystem::path folder = FEDBENCH_TESTS "/support/pytorch_trace";
  const std::string name = options.optimiser == OptimiserKind::sgd ? "sgd" : "adam";
  const Graph graph = traced_cnn();
  const auto stream = device.open_stream();
  SafetensorsFile data(folder / "data.safetensors");
  const std::vector<float> pixels = data.read("pixels");
  const std::vector<float> labels = data.read("labels");
  const DeviceImages images =
      upload_images(*stream, std::vector<std::uint8_t>(pixels.begin(), pixels.end()),
                    std::vector<std::int32_t>(labels.begin(), labels.end()), graph.input_size(), 3);
  const std::vector<std::int32_t> order = first_images(images.count);

  Network network(*stream, graph, options);
  network.set_weights(read_weights(graph, folder / "start.safetensors"));
  std::vector<float> losses;
  for (int first = 0; first < images.count; first += options.batch) {
    const auto batch = std::span(order).subspan(first, options.batch);
    losses.push_back(static_cast<float>(network.train(images, batch, {})));
  }

  float worst = 0;
  const auto compare = [&](const std::vector<float>& got, const std::vector<float>& wanted) {
    ASSERT_EQ(got.size(), wanted.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      ASSERT_TRUE(std::isfinite(got[i]));
      worst = std::max(worst, std::abs(got[i] - wanted[i]));
    }
  };
  compare(losses, data.read(name + ".losses"));
  compare(network.weights(), read_weights(graph, folder / (name + ".safetensors")));
  compare(network.predict(images, order), data.read(name + ".probabilities"));
  return worst;
}

inline void expect_pytorchs_trace(Device& device) {
  constexpr float kTolerance = 1e-5F;
  for (TrainingOptions options :
       {TrainingOptions{
            .batch = 4, .optimiser = OptimiserKind::sgd, .learning_rate = 0.05F, .momentum = 0.9F},
        TrainingOptions{.batch = 4, .learning_rate = 0.01F}}) {
    EXPECT_LT(error_against_pytorch(device, options), kTolerance);
    options.learning_rate *= 1.001F;
    EXPECT_GT(error_against_pytorch(device, options), kTolerance) << "a wrong rate passes";
  }
}

}  // namespace fedbench::fixtures
