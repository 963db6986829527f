#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "federation/streaming_fedavg.hpp"
#include "kernels/cpu/cpu_device.hpp"
#include "models/mlp.hpp"
#include "tests/mpi/test_world.hpp"

namespace fedbench {
namespace {

constexpr int kRows = 9;
constexpr int kInputs = 5;

/// Client c has 7 c modulo 23 examples, so that some have none.
class UnevenClients final : public ClientSource {
 public:
  explicit UnevenClients(std::int64_t clients) : clients_(clients) {}

  [[nodiscard]] std::int64_t clients() const override { return clients_; }
  [[nodiscard]] std::int32_t count_examples(std::int64_t client) const override {
    return 7 * client % 23;
  }
  void append_examples(std::int64_t client, std::vector<std::int32_t>& examples) const override {
    for (int i = 0; i < count_examples(client); ++i) {
      examples.push_back(RandomKey{3}.with(client).below(2 * kRows, i));
    }
  }

 private:
  std::int64_t clients_;
};

class Streaming : public testing::Test {
 protected:
  Streaming() {
    for (std::size_t i = 0; i < features_.size(); ++i) features_[i] = RandomKey{4}.normal(i);
  }

  StreamingFedAvg streamed(int rounds, ChunkLimits limits = {2, 4, 30}) {
    StreamingFedAvg federations(
        plan_, {test_world(), *server_.collectives, *device_, phases_, checkpoints_, limits});
    for (int round = 1; round <= rounds; ++round) federations.run_round([](double) {});
    return federations;
  }

  /// One client's change to `model`, from a call of its own.
  std::vector<double> update_of(const StreamedFederation& federation, int round, int client,
                                const std::vector<float>& model) {
    std::vector<std::int32_t> examples;
    federation.source->append_examples(client, examples);
    const MlpClient alone{0, static_cast<int>(examples.size()), 0,
                          federation.training_key.with(round).with(client)};
    std::vector<float> trained(model.size());
    device_->open_stream()->run(op::TrainMlps{plan_.shape, plan_.schedule, 1, alone.count, &alone,
                                              examples.data(), features_.data(), model.data(),
                                              trained.data()});
    std::vector<double> update(model.size());
    for (std::size_t i = 0; i < model.size(); ++i) update[i] = double{trained[i]} - model[i];
    return update;
  }

  /// Two rounds by the papers' formulas. `weight(round, client, examples, length)` is the factor of
  /// a client's update.
  template <class Weight>
  std::vector<float> by_formula(const StreamedFederation& federation, const Weight& weight) {
    std::vector<float> model = start_;
    for (const int round : {1, 2}) {
      std::vector<double> next(model.begin(), model.end());
      for (int client = 0; client < federation.source->clients(); ++client) {
        const std::vector<double> update = update_of(federation, round, client, model);
        const double length =
            std::sqrt(std::inner_product(update.begin(), update.end(), update.begin(), 0.0));
        const double factor =
            weight(round, client, federation.source->count_examples(client), length);
        for (std::size_t i = 0; i < next.size(); ++i) next[i] += factor * update[i];
      }
      model.assign(next.begin(), next.end());
    }
    return model;
  }

  std::unique_ptr<Device> device_ = open_cpu_device();
  ChosenCollectives server_ = choose_collectives("mpi", test_world(), *device_);
  PhaseLog phases_{"test"};
  Checkpointer checkpoints_{test_world(), phases_};
  UnevenClients many_{50};
  UnevenClients few_{3};
  std::vector<float> features_ = std::vector<float>(kRows * kInputs);
  MlpShape shape_ = mlp_shape(kInputs, std::array{6, 4});
  std::vector<float> start_ = initial_mlp(shape_, RandomKey{5});
  StreamingPlan plan_{.shape = shape_,
                      .schedule = {.batch = 4, .epochs = 2, .learning_rate = 0.01F},
                      .features = features_,
                      .start = start_,
                      .federations = {{&many_, {6}, {7}}, {&few_, {8}, {9}}}};
};

TEST_F(Streaming, ClientsWeighByTheirExamplesAndThoseWithNoneSitOut) {
  const StreamingFedAvg federations = streamed(2);
  for (const int index : {0, 1}) {
    const ClientSource& source = *plan_.federations[index].source;
    double total = 0;
    for (int client = 0; client < source.clients(); ++client)
      total += source.count_examples(client);
    const auto by_size = [total](int, int, int examples, double) { return examples / total; };
    EXPECT_THAT(federations.model(index),
                testing::Pointwise(testing::FloatNear(1e-5),
                                   by_formula(plan_.federations[index], by_size)));
    EXPECT_EQ(federations.last_round(index).examples, total);
  }
  EXPECT_EQ(federations.last_round(0).clients, 47);
  EXPECT_EQ(federations.last_round(1).steps, 2 * (2 + 4));
}

TEST_F(Streaming, ChunksAndWorkersChangeNoBit) {
  plan_.privacy = {.clip = 0.2, .noise_multiplier = 1, .sampling_rate = 0.7};
  const std::vector<float> whole = streamed(2, {1, 1000, 100'000}).model(0);
  for (const ChunkLimits limits : {ChunkLimits{1, 1, 1000}, {3, 1000, 1}, {4, 5, 40}}) {
    EXPECT_EQ(streamed(2, limits).model(0), whole);
  }
}

TEST_F(Streaming, PrivateAveragingSamplesClipsAndDividesByTheExpectedClients) {
  plan_.privacy = {.clip = 0.2, .sampling_rate = 0.4, .weight_cap = 10};
  const PrivateAveraging rules(plan_.privacy, 50, plan_.federations[0].privacy_key);
  std::array<int, 2> clipped{};
  const auto weight = [&](int round, int client, int examples, double length) {
    if (!rules.samples(round, client) || examples == 0) return 0.0;
    ++clipped.at(length > 0.2 ? 1 : 0);
    return std::min(examples / 10.0, 1.0) * std::min(0.2 / length, 1.0) / (0.4 * 50);
  };
  EXPECT_THAT(streamed(2).model(0), testing::Pointwise(testing::FloatNear(1e-5),
                                                       by_formula(plan_.federations[0], weight)));
  EXPECT_THAT(clipped, testing::Each(testing::Gt(3)));
}

TEST_F(Streaming, ARoundThatSamplesNobodyStillGetsItsNoise) {
  plan_.privacy = {.clip = 1e-6, .noise_multiplier = 1, .sampling_rate = 1e-6};
  const StreamingFedAvg federations = streamed(1);
  ASSERT_EQ(federations.last_round(0).clients, 0);
  const std::vector<float> model = federations.model(0);
  for (int i = 0; i < shape_.size(); ++i) EXPECT_EQ(model[i] != start_[i], i < shape_.parameters());
}

}  // namespace
}  // namespace fedbench
