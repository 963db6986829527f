// The graph engine trains the same small networks, on images of one pixel.
#include <gmock/gmock.h>

#include "kernels/cpu/cpu_device.hpp"
#include "kernels/mlp_order.hpp"
#include "models/mlp.hpp"
#include "tests/support/small_graphs.hpp"

namespace fedbench {
namespace {

Graph graph_of(const MlpShape& shape) {
  GraphBuilder net(1);
  Value x = net.global_pool(GraphBuilder::input());
  for (int layer = 0; layer < shape.layers; ++layer) {
    x = net.dense(std::to_string(2 * layer), layer == 0 ? x : net.relu(x), shape.widths[layer + 1]);
  }
  return std::move(net).finish(LossKind::binary);
}

std::vector<float> flat_model(const Graph& graph, const std::vector<float>& weights, int size) {
  std::vector<float> model;
  for (const Parameter& parameter : graph.parameters) {
    std::copy_n(&weights[parameter.offset], parameter.count(), std::back_inserter(model));
  }
  model.resize(size);
  return model;
}

void expect_both_train_alike(const std::vector<int>& hidden, const MlpSchedule& schedule) {
  constexpr int kCount = 45;
  const MlpShape shape = mlp_shape(3, hidden);
  const Graph graph = graph_of(shape);
  const auto cpu = open_cpu_device();
  const auto stream = cpu->open_stream();
  const DeviceImages images = fixtures::random_images(*stream, kCount, 1);
  const MlpClient client{.count = kCount, .key = RandomKey{3}};

  Network network(*stream, graph,
                  {.batch = schedule.batch,
                   .learning_rate = schedule.learning_rate,
                   .epsilon = schedule.epsilon});
  network.set_weights(fixtures::random_weights(graph, RandomKey{5}));
  const std::vector<float> start = flat_model(graph, network.weights(), shape.size());
  for (int epoch = 0; epoch < schedule.epochs; ++epoch) {
    std::vector<std::int32_t> order = fixtures::first_images(kCount);
    for (auto& place : order) place = static_cast<int>(EpochOrder(client, epoch).at(place));
    network.train(images, order, {});
  }

  std::vector<float> features(3 * kCount);
  for (int i = 0; i < 3 * kCount; ++i) features[i] = images.pixels.as<std::uint8_t>()[i] / 255.0F;
  std::vector<std::int32_t> examples(kCount);
  for (int i = 0; i < kCount; ++i) examples[i] = 2 * i + images.labels.as<std::int32_t>()[i];
  std::vector<float> trained(shape.size());
  stream->run(op::TrainMlps{shape, schedule, 1, kCount, &client, examples.data(), features.data(),
                            start.data(), trained.data()});

  const auto near = ::testing::FloatNear(schedule.learning_rate / 100);
  EXPECT_THAT(trained, ::testing::Not(::testing::Pointwise(near, start)));
  EXPECT_THAT(trained,
              ::testing::Pointwise(near, flat_model(graph, network.weights(), shape.size())));
}

TEST(BatchedTrainer, TrainsANarrowNetworkAsTheEngineDoes) {
  expect_both_train_alike({10, 5}, {.batch = 8, .epochs = 3, .epsilon = 1e-7F});
}

TEST(BatchedTrainer, TrainsAWideNetworkAsTheEngineDoes) {
  expect_both_train_alike({32, 16, 8}, {.batch = 32, .epochs = 5});
}

}  // namespace
}  // namespace fedbench
