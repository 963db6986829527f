#include <gmock/gmock.h>

#include "core/error.hpp"
#include "kernels/cpu/cpu_device.hpp"
#include "kernels/reference/reference_device.hpp"
#include "tests/support/small_graphs.hpp"

namespace fedbench::fixtures {

class NetworkTest : public ::testing::Test {
 protected:
  std::unique_ptr<Device> device = open_cpu_device();
  std::unique_ptr<Stream> stream = device->open_stream();
  DeviceImages images = random_images(*stream, 11);

  std::vector<float> trained(Network& network, std::uint64_t seed, int count) const {
    network.set_weights(random_weights(network.graph(), {seed}));
    network.train(images, first_images(count), {seed});
    return network.weights();
  }
};

TEST_F(NetworkTest, AnEpochWithAShortLastBatchMatchesTheReference) {
  const auto reference = open_reference_device();
  const auto oracle = reference->open_stream();
  const TrainingOptions options{
      .batch = 4, .optimiser = OptimiserKind::sgd, .learning_rate = 0.01F, .momentum = 0.9F};
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Graph graph = random_graph({seed}, true, seed % 3 == 2);
    Network ours(*stream, graph, options);
    Network theirs(*oracle, graph, options);
    EXPECT_THAT(trained(ours, seed, 9),
                ::testing::Pointwise(::testing::FloatNear(1e-4F), trained(theirs, seed, 9)))
        << seed;
  }
}

TEST_F(NetworkTest, AJobDoesNotDependOnTheJobsBeforeIt) {
  const Graph graph = random_graph({3}, true);
  Network used(*stream, graph, {.batch = 4});
  Network fresh(*stream, graph, {.batch = 4});
  trained(used, 1, 11);
  used.predict(images, first_images(7));
  EXPECT_EQ(trained(used, 2, 10), trained(fresh, 2, 10));
}

TEST_F(NetworkTest, FrozenStagesKeepEveryBitAndTheHeadLearns) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Graph graph = random_graph({seed}, true, seed % 3 == 2);
    const int first = 1 + static_cast<int>(seed % 2);
    Network network(*stream, graph, {.batch = 4, .first_trained_stage = first});
    const std::vector<float> before = random_weights(graph, {seed});
    const std::vector<float> after = trained(network, seed, 8);
    for (const Parameter& tensor : graph.parameters) {
      const bool same = std::equal(&before[tensor.offset], &before[tensor.offset] + tensor.count(),
                                   &after[tensor.offset]);
      EXPECT_TRUE(tensor.stage >= first || same) << tensor.name;
      EXPECT_TRUE(tensor.stage < 2 || !same) << tensor.name;
    }
  }
}

TEST_F(NetworkTest, KeptWeightsComeBack) {
  Network network(*stream, random_graph({5}, true), {.batch = 4});
  const std::vector<float> kept = trained(network, 1, 8);
  network.keep_weights();
  network.train(images, first_images(8), {});
  EXPECT_NE(network.weights(), kept);
  network.restore_kept_weights();
  EXPECT_EQ(network.weights(), kept);
}

TEST_F(NetworkTest, AnImagesPredictionDoesNotDependOnItsBatch) {
  Network network(*stream, random_graph({5}, true), {.batch = 4});
  trained(network, 1, 8);
  const std::vector<float> all = network.predict(images, first_images(11));
  EXPECT_THAT(network.predict(images, std::vector{9}), ::testing::ElementsAreArray(&all[27], 3));
}

TEST_F(NetworkTest, RefusesWhatWouldReadOutsideItsMemory) {
  Network network(*stream, random_graph({5}, true));
  EXPECT_THROW(network.set_weights(std::vector<float>(3)), std::invalid_argument);
  EXPECT_THROW(network.predict(images, std::vector{11}), std::out_of_range);
  EXPECT_THROW(network.predict(random_images(*stream, 1, 5), std::vector{0}),
               std::invalid_argument);
  images.classes = 4;
  EXPECT_THROW(network.train(images, std::vector{0}, {}), InputError);
  Network huge(*stream, random_graph({5}, true), {.batch = 1 << 26});
  EXPECT_THROW(huge.training_steps(), InputError);
}

}  // namespace fedbench::fixtures
