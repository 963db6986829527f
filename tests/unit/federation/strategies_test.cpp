// What each method does to the models. tests/peers holds them to Flower and PyTorch.
#include "tests/support/run_plan.hpp"

#include <utility>

namespace fedbench {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

/// On the external test set, at the end.
double accuracy_of(const RunHistory& run, const GraphPlan& plan) {
  const std::vector<float>& probabilities = run.end().scores.back().probabilities;
  double right = 0;
  for (std::size_t row = 0; const int sample : plan.shards.back()) {
    right += probabilities[2 * row++ + plan.dataset.samples[sample].label] > 0.5F ? 1 : 0;
  }
  return right / static_cast<double>(plan.shards.back().size());
}

TEST(Strategies, FedProxIsFedAvgAtMuZeroAndNotAbove) {
  GraphPlan plan = tiny_plan({9, 4, 14});
  add_run(plan, "fedavg");
  for (const double mu : {0.0, 0.01, 10.0}) add_run(plan, "fedprox", {{"mu", mu}});
  const auto runs = run_plan(plan);
  EXPECT_EQ(runs[1].model(), runs[0].model());
  EXPECT_GT(distance_between(runs[2].model(), runs[0].model()), 1e-4);
  const auto moved = [](const RunHistory& run) {
    return distance_between(trainable_of(run.model()), trainable_of(tiny_start()));
  };
  EXPECT_LT(moved(runs[3]), moved(runs[0]) / 2);
}

TEST(Strategies, FedProxPullsTowardsAFrozenCopyOfTheGlobalModel) {
  constexpr double kMu = 3;
  GraphPlan plan = tiny_plan({4});
  plan.networks[0].training.optimiser = OptimiserKind::sgd;
  add_run(plan, "fedavg").protocol.epochs = 1;
  add_run(plan, "fedavg");
  add_run(plan, "fedprox", {{"mu", kMu}});
  for (MethodRun& run : plan.runs) run.protocol.rounds = 1;
  const auto runs = run_plan(plan);
  // Only the second of the two steps feels the pull.
  const Weights start = tiny_start();
  for (std::int64_t i = 0; i < plan.networks[0].graph.trainable_end; ++i) {
    const double proximal =
        plan.networks[0].training.learning_rate * kMu * (runs[0].model()[i] - start[i]);
    EXPECT_NEAR(runs[2].model()[i], runs[1].model()[i] - proximal, 2e-7) << i;
  }
  EXPECT_GT(distance_between(runs[2].model(), runs[1].model()), 1e-4);
}

TEST(Strategies, OneClientUnderFedAvgIsCentralIfTheOptimiserRestartsAlike) {
  GraphPlan plan = tiny_plan({13});
  add_run(plan, "fedavg");
  add_run(plan, "central").restart_optimiser = true;
  add_run(plan, "central");
  const auto runs = run_plan(plan);
  EXPECT_EQ(trainable_of(runs[1].model()), trainable_of(runs[0].model()));
  EXPECT_THAT(runs[1].model(), Pointwise(FloatNear(0x1p-31), runs[0].model()));
  EXPECT_GT(distance_between(runs[2].model(), runs[0].model()), 1e-3);
}

TEST(Strategies, ABaselineTrainsStraightThroughItsRounds) {
  GraphPlan plan = tiny_plan({9, 0, 6});
  for (const char* method : {"local", "central"}) {
    add_run(plan, method);
    MethodRun& unbroken = add_run(plan, method);
    unbroken.protocol.epochs *= std::exchange(unbroken.protocol.rounds, 1);
  }
  const auto runs = run_plan(plan, {.threads = 2});
  EXPECT_THAT(runs[0].models, ElementsAre(testing::Key(0), testing::Key(2)));
  EXPECT_EQ(runs[0].models, runs[1].models);
  EXPECT_EQ(runs[2].models, runs[3].models);
  EXPECT_EQ(runs[2].end().trained.at(0).examples, 15);
  EXPECT_EQ(runs[0].end().usage.bytes_to_server + runs[2].end().usage.bytes_to_clients, 0);
}

TEST(Strategies, FedAvgWeighsTheClientsModelsByTheirImages) {
  GraphPlan plan = tiny_plan({3, 12});
  add_run(plan, "local").protocol.rounds = 1;
  add_run(plan, "fedavg").protocol.rounds = 1;
  add_run(plan, "initial");
  const auto runs = run_plan(plan);
  for (std::int64_t i = 0; i < plan.networks[0].graph.size; ++i) {
    EXPECT_NEAR(runs[1].model()[i], 0.2 * runs[0].model(0)[i] + 0.8 * runs[0].model(1)[i], 2e-7);
  }
  EXPECT_EQ(runs[2].model(), tiny_start());
  EXPECT_EQ(runs[2].rounds.size(), 1);
}

TEST(Strategies, FedSgdAveragesAfterEveryEpoch) {
  GraphPlan plan = tiny_plan({9, 6});
  add_run(plan, "fedsgd");
  MethodRun& same = add_run(plan, "fedavg");
  same.protocol.rounds *= std::exchange(same.protocol.epochs, 1);
  const auto runs = run_plan(plan);
  EXPECT_EQ(runs[0].model(), runs[1].model());
  std::vector<std::size_t> scores;
  for (const RoundReport& report : runs[0].rounds) scores.push_back(report.scores.size());
  EXPECT_THAT(scores, ElementsAre(0, 1, 0, 1, 0, 2));
}

TEST(Strategies, FedBnKeepsNormLayersAndEvaluatesExternalImagesWithTheirMean) {
  GraphPlan plan = tiny_plan({3, 12});
  add_run(plan, "fedbn");
  const RunHistory run = run_plan(plan).front();
  std::int64_t shared = 0;
  for (const Parameter& tensor : plan.networks[0].graph.parameters) {
    if (tensor.role() == Role::weight) shared += tensor.count();
    for (auto i = tensor.offset; i < tensor.offset + tensor.count(); ++i) {
      EXPECT_EQ(run.model(0)[i] == run.model(1)[i], tensor.role() == Role::weight) << tensor.name;
      EXPECT_NEAR(run.model()[i], 0.2 * run.model(0)[i] + 0.8 * run.model(1)[i], 2e-7);
    }
  }
  EXPECT_EQ(run.end().scores.at(0).model, 0);
  EXPECT_EQ(run.end().scores.at(1).model, kServer);
  EXPECT_EQ(run.end().usage.bytes_to_server, shared * 3 * 2 * 4);
}

TEST(Strategies, RunningStatisticsNeverPassThroughAServerOptimiser) {
  GraphPlan plan = tiny_plan({9, 4, 14});
  add_run(plan, "fedavg").protocol.rounds = 1;
  for (const char* method : {"fedavgm", "fedadam", "fedyogi", "fedadagrad"}) {
    add_run(plan, method, {{"eta", 2}}).protocol.rounds = 1;
  }
  const auto runs = run_plan(plan);
  for (const RunHistory& run : std::span(runs).subspan(1)) {
    EXPECT_EQ(statistics_of(run.model()), statistics_of(runs[0].model()));
    EXPECT_GT(distance_between(run.model(), runs[0].model()), 0.1);
  }
}

TEST(Strategies, ScaffoldsCorrectionsCancelOverOneStepAndNotOverSeveral) {
  GraphPlan plan = tiny_plan({4, 2, 3});
  plan.networks[0].training.optimiser = OptimiserKind::sgd;
  for (const int epochs : {1, 4}) {
    for (const char* method : {"fedavg", "scaffold"})
      add_run(plan, method).protocol.epochs = epochs;
  }
  const auto runs = run_plan(plan);
  EXPECT_LT(distance_between(runs[0].model(), runs[1].model()), 1e-5);
  EXPECT_GT(distance_between(runs[2].model(), runs[3].model()), 1e-4);
  EXPECT_EQ(runs[1].end().usage.bytes_to_server - runs[0].end().usage.bytes_to_server,
            plan.networks[0].graph.parameter_count() * 3 * 3 * 4);
}

TEST(Strategies, TheRobustOnesSurviveAClientThatBreaksFedAvg) {
  GraphPlan plan = tiny_plan({24, 24, 24, 24, 24}, 60);
  plan.networks[0].training.batch = 8;
  add_run(plan, "fedavg");
  for (const char* method : {"fedavg", "median", "trimmed_mean", "krum"}) {
    add_run(plan, method).protocol.faults = {.scaled = {{1}}, .scale = -10};
  }
  for (MethodRun& run : plan.runs) run.protocol.rounds = 12;
  const auto runs = run_plan(plan);
  EXPECT_GT(accuracy_of(runs[0], plan), 0.8);
  EXPECT_LT(accuracy_of(runs[1], plan), 0.6);
  for (const RunHistory& run : std::span(runs).subspan(2)) EXPECT_GT(accuracy_of(run, plan), 0.8);
}

TEST(Strategies, AFlippedClientLearnsTheOppositeAndNobodyElseDoes) {
  GraphPlan plan = tiny_plan({8, 80}, 60);
  plan.networks[0].training.batch = 8;
  add_run(plan, "local").protocol.faults = {.flip = {{1}}};
  add_run(plan, "local");
  for (MethodRun& run : plan.runs) run.protocol.rounds = 6;
  const auto runs = run_plan(plan);
  EXPECT_EQ(runs[0].model(0), runs[1].model(0));
  EXPECT_LT(accuracy_of(runs[0], plan), 0.25);
  EXPECT_GT(accuracy_of(runs[1], plan), 0.75);
}

}  // namespace
}  // namespace fedbench
