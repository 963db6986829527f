// DP-FedAvg in the round loop.
#include "tests/support/run_plan.hpp"

namespace fedbench {
namespace {

MethodRun& add_private_round(GraphPlan& plan, const PrivacyOptions& privacy) {
  MethodRun& run = add_run(plan, "fedavg");
  run.protocol.rounds = 1;
  run.protocol.privacy = privacy;
  return run;
}

TEST(PrivateRounds, WithoutClippingOrNoiseEqualClientsGiveFedAvg) {
  GraphPlan plan = tiny_plan({6, 6, 6});
  add_run(plan, "fedyogi");
  add_run(plan, "fedyogi").protocol.privacy = {.clip = 1000};
  const auto runs = run_plan(plan);
  EXPECT_LT(distance_between(runs[0].model(), runs[1].model()), 1e-6);
}

TEST(PrivateRounds, NoClientMovesTheModelFurtherThanItsShareOfTheClip) {
  constexpr double kClip = 0.05;
  GraphPlan plan = tiny_plan({6, 0});
  add_private_round(plan, {.clip = kClip});
  add_private_round(plan, {.clip = kClip}).protocol.faults = {.scaled = {{0}}, .scale = -1e12F};
  add_private_round(plan, {.clip = kClip, .weight_cap = 24});
  const auto runs = run_plan(plan);
  EXPECT_NEAR(distance_between(runs[0].model(), tiny_start()), kClip / 2, 1e-6);
  EXPECT_NEAR(distance_between(runs[1].model(), tiny_start()), kClip / 2, 1e-6);
  EXPECT_NEAR(distance_between(runs[2].model(), tiny_start()), kClip / 8, 1e-6);
}

TEST(PrivateRounds, EvenAnEmptyRoundGetsFreshNoiseOnEveryTrainedValue) {
  GraphPlan plan = tiny_plan({4, 4, 4, 4});
  plan.networks[0].training.first_trained_stage = 1;
  const PrivacyOptions privacy{.clip = 0.1, .noise_multiplier = 2, .sampling_rate = 0.5};
  add_private_round(plan, privacy).protocol.participation.dropout = 1;
  add_private_round(plan, privacy).protocol.participation.dropout = 1;
  plan.runs[1].protocol.rounds = 4;
  const auto runs = run_plan(plan);

  const Weights start = tiny_start();
  std::vector<bool> trained(start.size());
  for (const Parameter& tensor : plan.networks[0].graph.parameters) {
    std::fill_n(trained.begin() + tensor.offset, tensor.count(), tensor.stage >= 1);
  }
  for (std::size_t i = 0; i < start.size(); ++i) {
    EXPECT_EQ(runs[0].model()[i] != start[i], trained[i]) << i;
  }
  const double root = std::sqrt(std::count(trained.begin(), trained.end(), true));
  EXPECT_NEAR(distance_between(runs[0].model(), start) / root, 0.1, 0.008);
  EXPECT_NEAR(distance_between(runs[1].model(), start) / root, 0.2, 0.016);
}

TEST(PrivateRounds, NoiseLeavesNoVarianceNegative) {
  GraphPlan plan = tiny_plan({4});
  add_private_round(plan, {.clip = 1, .noise_multiplier = 3});
  const Weights model = run_plan(plan).front().model();
  for (const Parameter& tensor : plan.networks[0].graph.parameters) {
    if (tensor.part != Part::variance) continue;
    EXPECT_EQ(std::ranges::min(std::span(model).subspan(tensor.offset, tensor.count())), 3);
  }
}

TEST(PrivateRounds, ClientsAreSampledIndependently) {
  constexpr int kRounds = 4000;
  const StoredClients clients = clients_with({5, 0, 5});
  Sampler sampler(clients, {}, {}, PrivateAveraging({.clip = 1, .sampling_rate = 0.5}, 3, {2}));
  std::vector<double> by_count(3);
  for (int round = 1; round <= kRounds; ++round) {
    sampler.draw(round);
    by_count.at(sampler.reporting().size()) += 1.0 / kRounds;
  }
  EXPECT_THAT(by_count, testing::Pointwise(testing::DoubleNear(0.03), {0.25, 0.5, 0.25}));
}

}  // namespace
}  // namespace fedbench
