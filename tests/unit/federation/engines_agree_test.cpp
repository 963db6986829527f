// One network and one federation on all three trainers. Batches are whole clients, so the order of
// the examples does not matter.
#include "datasets/images/images.hpp"
#include "federation/trainers/pack_trainer.hpp"
#include "federation/trainers/streaming_trainer.hpp"
#include "models/mlp.hpp"
#include "tests/support/run_plan.hpp"

namespace fedbench {
namespace {

struct ListedClients final : GeneratedClients {
  [[nodiscard]] std::int64_t clients() const override { return std::ssize(rows); }
  [[nodiscard]] std::int32_t examples(std::int64_t client) const override {
    return rows[client].count;
  }
  [[nodiscard]] Size expected_size() const override { return {6, 4, 9}; }
  void append_examples(std::int64_t client, std::vector<std::int32_t>& list) const override {
    for (int row = rows[client].first; row < rows[client].first + rows[client].count; ++row)
      list.push_back(2 * row + labels[row]);
  }

  std::vector<RowRange> rows;
  std::vector<std::int32_t> labels;
};

/// Weighs each client's model by its optimiser steps, which every trainer must report.
struct BySteps final : Strategy {
  StrategyNeeds declare(const WeightLayout& /*layout*/) override { return {.every_model = true}; }
  void aggregate(ServerContext& server) const override {
    std::vector<double> steps;
    for (const ClientReport& report : server.reports()) steps.push_back(report.steps);
    server.average_with(steps);
  }
};
const Registry<Method> kBySteps({.name = "by_steps", .make = make_strategy<BySteps>});

class AllTrainers : public testing::TestWithParam<const char*> {
 protected:
  AllTrainers() {
    GraphBuilder net(1);
    net.dense("2", net.relu(net.dense("0", net.global_pool(GraphBuilder::input()), 8)), 1);
    plan_.networks = {{std::move(net).finish(LossKind::binary), {.batch = 16}}};
    add_run(plan_, GetParam()).protocol = protocol_;
    for (const SampleIndices& shard : plan_.shards) {
      const Images images = decode_images(plan_.dataset, shard, 1);
      clients_->rows.push_back(
          {static_cast<int>(data_.labels.size()), static_cast<int>(shard.size())});
      for (const std::uint8_t value : images.pixels) data_.features.push_back(value / 255.0F);
      data_.labels.insert(data_.labels.end(), images.labels.begin(), images.labels.end());
    }
    test_rows_ = clients_->rows.back();
    clients_->rows.resize(plan_.shards.size() - 2);
    clients_->labels = data_.labels;
  }

  Weights on_the_graph_engine() {
    const Graph& graph = plan_.networks[0].graph;
    Weights padded(graph.size);
    for (auto next = start_.begin(); const Parameter& tensor : graph.parameters) {
      std::copy_n(next, tensor.count(), &padded[tensor.offset]);
      next += tensor.count();
    }
    Weights model;
    const auto save = [&](const Graph&, std::span<const float> weights) {
      for (const Parameter& tensor : graph.parameters) {
        std::copy_n(&weights[tensor.offset], tensor.count(), std::back_inserter(model));
      }
      return "saved";
    };
    const GraphHooks hooks{[&](int) { return padded; }, save, [](const RoundReport&) {}};
    Executor executor(test_.machine);
    Simulation simulation(std::make_unique<GraphTrainer>(plan_, hooks, executor, HUGE_VAL),
                          executor);
    while (!simulation.done()) simulation.step();
    return model;
  }

  Weights streamed() {
    const StreamingPlan plan{mlp_, data_.features, start_, {protocol_}, {{clients_}}, {"all"}};
    Weights model;
    const auto keep = [&](const StreamedRound& round) {
      model.assign(round.weights.begin(), round.weights.begin() + mlp_.shape.parameters());
    };
    Executor executor(test_.machine);
    Simulation simulation(std::make_unique<StreamingTrainer>(plan, keep, executor), executor);
    while (!simulation.done()) simulation.step();
    return model;
  }

  Weights packed() {
    const PackedPlan plan{
        .mlp = mlp_,
        .protocols = {protocol_},
        .federations = {{.federation = {std::make_shared<StoredClients>(clients_->rows)},
                         .test = test_rows_,
                         .start_key = {3}}},
        .make_data = [this](int) { return data_; }};
    std::array<FederationOutcome, 1> outcomes;
    run_pack(plan, std::array{0}, *test_.device->open_stream(), outcomes, [](double) {});
    return outcomes[0].weights;
  }

  Protocol protocol_{.method = GetParam(),
                     .hyperparameters = GetParam() == std::string("fedprox")
                                            ? Hyperparameters{{"mu", 1}}
                                            : Hyperparameters{},
                     .rounds = 3,
                     .epochs = 4,
                     .faults = {.scaled = {{1}}, .scale = -2},
                     .sgd_rate = 0.3F};
  GraphPlan plan_ = tiny_plan({5, 9, 3, 7, 4});
  MlpPlan mlp_{mlp_shape(3, std::array{8}), {.batch = 16}};
  Weights start_ = initial_mlp(mlp_.shape, {3});
  LabelledRows data_;
  RowRange test_rows_;
  std::shared_ptr<ListedClients> clients_ = std::make_shared<ListedClients>();
  TestMachine test_{test_world()};
};

TEST_P(AllTrainers, EndWithTheSameModel) {
  const Weights expected = on_the_graph_engine();
  ASSERT_GT(distance_between(expected, start_), 0.01);
  EXPECT_THAT(streamed(), testing::Pointwise(testing::FloatNear(2e-5), expected));
  EXPECT_THAT(packed(), testing::Pointwise(testing::FloatNear(2e-5), expected));
}

TEST_P(AllTrainers, FollowOneRecipe) {
  const Weights plain = on_the_graph_engine();
  protocol_.sgd_rate = 0;
  protocol_.steps = protocol_.method == "fedsgd" ? 0 : 3;
  protocol_.schedule.cosine = true;
  plan_.runs[0].protocol = protocol_;
  TrainingOptions& training = plan_.networks[0].training;
  for (const bool sgd : {true, false}) {
    mlp_.schedule = {
        .batch = 16, .learning_rate = 0.1F, .epsilon = 0.1F, .sgd = sgd, .momentum = 0.5F};
    mlp_.regulariser = {.weight_decay = 0.1F, .decoupled = !sgd, .clip_norm = 0.1F};
    training = {.batch = 16,
                .optimiser = sgd ? OptimiserKind::sgd : OptimiserKind::adam,
                .learning_rate = 0.1F,
                .epsilon = 0.1F,
                .momentum = 0.5F,
                .regulariser = mlp_.regulariser};
    const Weights expected = on_the_graph_engine();
    ASSERT_GT(distance_between(expected, plain), 0.01);
    EXPECT_THAT(streamed(), testing::Pointwise(testing::FloatNear(2e-5), expected));
    EXPECT_THAT(packed(), testing::Pointwise(testing::FloatNear(2e-5), expected));
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, AllTrainers,
                         testing::Values("fedavg", "fedprox", "scaffold", "median", "trimmed_mean",
                                         "krum", "fedavgm", "fedsgd", "fednova", "by_steps"));

}  // namespace
}  // namespace fedbench
