#include "federation/trainers/local_training.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "datasets/images/images.hpp"
#include "federation/trainers/image_cache.hpp"
#include "kernels/devices/devices.hpp"
#include "models/weights.hpp"

namespace fedbench {
namespace {

class LocalTrainingTest : public testing::Test {
 protected:
  struct Ending {
    int epochs;
    int best_epoch;  ///< The one whose weights the network was left with.
    bool operator==(const Ending&) const = default;
  };

  /// Trains a real network, with made-up selection losses.
  Ending train_with(const std::vector<double>& losses, int patience) {
    const Graph graph = build_model({.architecture = "vgg16", .input_size = 32, .width = 0.05});
    Network network(*stream_, graph, {.batch = 2});
    network.set_weights(initial_weights(graph, {1}));
    const SampleIndices samples{0, 1, 2};
    cache_.load(32, samples, *stream_, workers_);
    std::vector<std::vector<float>> history;
    const auto next_loss = [&] {
      history.push_back(network.weights());
      return losses.at(history.size() - 1);
    };
    LocalProgress progress;
    train_locally(
        network,
        {.images = cache_.cached(32).images(),
         .rows = cache_.cached(32).rows_of(samples),
         .work = {static_cast<int>(losses.size())},
         .keys = [](int epoch) { return std::pair(RandomKey{1}.with(epoch), RandomKey{2}); },
         .selection_loss = next_loss,
         .on_best_epoch = [] {},
         .patience = patience},
        progress);
    const auto left_with = std::ranges::find(history, network.weights());
    return {progress.epochs, static_cast<int>(left_with - history.begin()) + 1};
  }

  std::unique_ptr<Device> device_ = choose_device("cpu").device;
  std::unique_ptr<Stream> stream_ = device_->open_stream();
  WorkerPool workers_{*device_, {}, 2};
  DatasetIndex dataset_ = phantom_dataset(10, 2, {3});
  ImageCache cache_{dataset_};
};

TEST_F(LocalTrainingTest, StopsWhenPatienceRunsOutAndGoesBackToTheBestEpoch) {
  EXPECT_EQ(train_with({0.5, 0.6, 0.4, 0.4, 0.7, 0.1}, 2), (Ending{5, 3}));
  EXPECT_EQ(train_with({0.5, 0.4, 0.3}, 1), (Ending{3, 3}));
  EXPECT_EQ(train_with({0.5, 0.6}, 5), (Ending{2, 1}));
}

TEST_F(LocalTrainingTest, ALossThatIsNotFiniteEndsTheTraining) {
  EXPECT_EQ(train_with({0.5, std::numeric_limits<double>::quiet_NaN(), 0.1}, 5), (Ending{2, 1}));
}

TEST_F(LocalTrainingTest, TheCacheDecodesOnlyWhatIsNewAndKeepsWhatItHad) {
  EXPECT_EQ(cache_.load(8, SampleIndices{7, 2, 7}, *stream_, workers_), 2 * 64);
  EXPECT_EQ(cache_.load(8, SampleIndices{2, 11, 0, 5}, *stream_, workers_), 3 * 64);
  EXPECT_EQ(cache_.load(8, SampleIndices{5}, *stream_, workers_), 0);

  const SampleIndices samples{7, 2, 11, 0, 5};
  const Images expected = decode_images(dataset_, samples, 8);
  const DeviceImages& held = cache_.cached(8).images();
  EXPECT_THAT(cache_.cached(8).rows_of(samples), testing::ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(to_host(*stream_, held.pixels.as<std::uint8_t>(), expected.pixels.size()),
            expected.pixels);
  EXPECT_EQ(to_host(*stream_, held.labels.as<std::int32_t>(), held.count), expected.labels);
}

}  // namespace
}  // namespace fedbench
