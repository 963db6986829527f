// Who takes part, what a run reports, and how runs share the machine.
#include <malloc.h>

#include <array>

#include "core/error.hpp"
#include "tests/support/run_plan.hpp"

namespace fedbench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

GraphPlan plan_of_every_method(std::vector<int> images) {
  GraphPlan plan = tiny_plan(std::move(images), 4);
  for (const Method& method : Registry<Method>::all()) {
    add_run(plan, std::string(method.name)).start = static_cast<int>(plan.runs.size()) / 4;
  }
  return plan;
}

TEST(RoundLoop, ARunIsTheSameAloneAndAmongOthersOnAnyWorkersAndMemory) {
  GraphPlan plan = plan_of_every_method({5, 0, 9, 4, 6});
  for (MethodRun& run : plan.runs) run.protocol.participation = {0.75, 0.2};
  const auto together = run_plan(plan, {.threads = 3});
  const auto in_turn = run_plan(plan, {.state_bytes = 1});
  for (std::size_t run = 0; run < plan.runs.size(); ++run) {
    ASSERT_FALSE(together[run].models.empty()) << plan.runs[run].protocol.method;
    EXPECT_EQ(together[run].models, in_turn[run].models) << plan.runs[run].protocol.method;
    EXPECT_EQ(together[run].end().scores.back().probabilities,
              in_turn[run].end().scores.back().probabilities);
  }
}

TEST(RoundLoop, RunsShareAStepAsFarAsTheMemoryGoes) {
  GraphPlan plan = tiny_plan({4, 4});
  for (int run = 0; run < 5; ++run) add_run(plan, "fedavg");
  // The global model, the sum, and the two updates that wait for it.
  const double one_run = 5 * plan.networks[0].weight_bytes();
  EXPECT_EQ(PlanRunner(plan).step(), 5);
  EXPECT_EQ(PlanRunner(plan, {.state_bytes = 2 * one_run}).step(), 2);
}

TEST(RoundLoop, ADryRunCountsTheStepsOfTheRealOne) {
  GraphPlan plan = plan_of_every_method({5, 3});
  // An asynchronous run does not report the clients that are still under way at its end.
  std::erase_if(plan.runs, [](const MethodRun& run) {
    return find_method(run.protocol.method).kind == MethodKind::asynchronous;
  });
  Estimate estimate;
  for (PlanRunner dry(plan, {}, &estimate); !dry.done();) dry.step();
  double steps = 0;
  for (const auto& [label, work] : estimate.work) steps += work.steps;
  EXPECT_GT(steps, 0);
  const auto runs = run_plan(plan, {.threads = 2, .state_bytes = 100'000});
  for (std::size_t run = 0; run < runs.size(); ++run) {
    // Ditto's clients report the steps of one of their two models.
    const double models = plan.runs[run].protocol.method == "ditto" ? 2 : 1;
    for (const RoundReport& round : runs[run].rounds) {
      for (const ClientReport& client : round.trained)
        steps -= models * static_cast<double>(client.steps);
    }
  }
  EXPECT_EQ(steps, 0);
}

TEST(RoundLoop, MemoryIsFlatOver200Rounds) {
  GraphPlan plan = plan_of_every_method({2, 3, 2});
  for (MethodRun& run : plan.runs) {
    run.protocol.rounds = 201;
    run.protocol.epochs = 1;
    run.protocol.participation.sampling = 0.7;
  }
  PlanRunner runner(plan, {.threads = 1});
  runner.histories.clear();
  const auto heap_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) runner.step();
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
  };
  const double early = heap_after(20);
  // One small allocation kept by each run in each round would be twice this.
  EXPECT_NEAR(heap_after(180), early, 40'000);
  EXPECT_EQ(runner.step(), plan.runs.size() - 1);
}

TEST(RoundLoop, AMethodThatDivergesEndsThereAndTheOthersGoOn) {
  GraphPlan plan = tiny_plan({5, 6, 7});
  const Faults fault{.scaled = {{2}}, .scale = 3e38F};
  add_run(plan, "median").protocol.faults = fault;
  const RunHistory alone = run_plan(plan).front();
  add_run(plan, "fedavg").protocol.faults = fault;
  add_run(plan, "fedadam", {{"eta", 1e30}}).protocol.rounds = 1;
  const auto runs = run_plan(plan);
  EXPECT_EQ(runs[0].rounds.size(), 3);
  EXPECT_EQ(runs[0].model(), alone.model());
  for (const RunHistory& run : std::span(runs).subspan(1)) {
    EXPECT_TRUE(run.end().health != Health::ok && run.end().last);
    EXPECT_EQ(run.end().round, 1);
    EXPECT_TRUE(run.models.empty());
    ASSERT_EQ(run.end().scores.size(), 2);
    EXPECT_THAT(run.end().scores[1].probabilities,
                testing::AllOf(testing::SizeIs(16), testing::Each(testing::IsNan())));
  }
}

TEST(RoundLoop, AFiniteUpdateTooLargeToSumIsAnOverflowAndNoDivergence) {
  GraphPlan plan = tiny_plan({5, 6});
  for (const float scale : {1e9F, HUGE_VALF})
    add_run(plan, "fedavg").protocol.faults = {.scaled = {{1}}, .scale = scale};
  const auto runs = run_plan(plan);
  EXPECT_EQ(runs[0].end().health, Health::overflow);
  EXPECT_EQ(runs[1].end().health, Health::diverged);
}

/// Nineteen clients fill two passes over the sum, and leave three models for the average.
TEST(RoundLoop, EveryMethodGivesTheSameModelsInCohortsOfAnyWidth) {
  std::vector<int> images(19);
  for (std::size_t client = 0; client < images.size(); ++client)
    images[client] = 1 + client * 5 % 9;
  GraphPlan plan = plan_of_every_method(images);
  std::erase_if(plan.runs, [](const MethodRun& run) { return run.protocol.method == "ditto"; });
  for (MethodRun& run : plan.runs) run.protocol.rounds = 2;
  const auto alone = run_plan(plan);
  for (const int width : {3, 32}) {
    plan.networks[0].cohort = width;
    const auto joined = run_plan(plan, {.threads = 2});
    for (std::size_t run = 0; run < plan.runs.size(); ++run) {
      ASSERT_FALSE(alone[run].models.empty());
      EXPECT_EQ(joined[run].models, alone[run].models) << plan.runs[run].protocol.method;
    }
  }
}

TEST(RoundLoop, AnUpdateThatCannotBeSummedShowsWhicheverPassItFallsIn) {
  for (const auto& [scale, health] :
       {std::pair(1e20F, Health::overflow), {INFINITY, Health::diverged}}) {
    GraphPlan plan = tiny_plan(std::vector(10, 2));
    for (int client = 0; client < 10; ++client) {
      Faults& faults = add_run(plan, "fedavg").protocol.faults;
      faults.scaled = {{client}};
      faults.scale = scale;
    }
    for (const RunHistory& run : run_plan(plan)) {
      EXPECT_EQ(run.end().health, health);
      EXPECT_EQ(run.end().round, 1);
    }
  }
}

TEST(RoundLoop, EvaluationAlongTheWayNeverEndsARun) {
  GraphPlan plan = tiny_plan({5, 6});
  for (const int every : {0, 1}) add_run(plan, "fedadam", {{"eta", 1e30}}).evaluate_every = every;
  const auto runs = run_plan(plan);
  EXPECT_THAT(runs[1].rounds.front().scores.at(0).probabilities,
              testing::Contains(testing::IsNan()));
  EXPECT_EQ(runs[0].end().round, 2);
  EXPECT_EQ(runs[1].end().round, 2);
}

TEST(RoundLoop, EveryMethodThatTrainsReportsDivergenceAtAnAbsurdLearningRate) {
  GraphPlan plan = plan_of_every_method({5, 6, 7});
  plan.networks[0].training.learning_rate = 3e38F;
  const auto runs = run_plan(plan);
  for (std::size_t run = 0; run < runs.size(); ++run) {
    EXPECT_EQ(runs[run].end().health != Health::ok, plan.runs[run].protocol.method != "initial")
        << run;
  }
}

TEST(RoundLoop, ARoundThatNobodyReportsToChangesNothing) {
  GraphPlan plan = tiny_plan({5, 6});
  for (const char* method : {"fedadam", "fedbn", "krum"})
    add_run(plan, method).protocol.participation.dropout = 1;
  for (const RunHistory& run : run_plan(plan)) {
    EXPECT_THAT(run.models, testing::ElementsAre(testing::Pair(kServer, tiny_start())));
    EXPECT_EQ(run.end().usage.bytes_to_server, 0);
    EXPECT_GT(run.end().usage.bytes_to_clients, 0);
  }
}

TEST(RoundLoop, TheClientsThatReportShareAllTheWeight) {
  GraphPlan plan = tiny_plan({5, 6, 7});
  add_run(plan, "local").protocol.rounds = 1;
  add_run(plan, "fedavg").protocol.rounds = 1;
  plan.runs[1].protocol.participation.sampling = 0.5;
  const auto runs = run_plan(plan);
  ASSERT_EQ(runs[1].end().trained.size(), 1);
  EXPECT_LT(distance_between(runs[1].model(), runs[0].model(runs[1].end().trained[0].client)),
            1e-8);
}

TEST(Sampler, InvitesEvenlyAmongClientsWithExamplesAndLosesSome) {
  constexpr int kRounds = 4000;
  const StoredClients clients = clients_with({3, 0, 900, 1, 5, 7});
  Sampler sampler(clients, {0.79, 0.25}, {9}, {});
  std::array<double, 6> shares{};
  for (int round = 1; round <= kRounds; ++round) {
    sampler.draw(round);
    ASSERT_EQ(std::ranges::count_if(std::views::iota(0, 6),
                                    [&](int client) { return sampler.invites(client); }),
              3);
    const std::vector<std::int32_t> reporting = sampler.reporting();
    ASSERT_EQ(std::ranges::adjacent_find(reporting, std::greater_equal()), reporting.end());
    for (const int client : reporting) shares.at(client) += 1.0 / kRounds;
  }
  for (int client = 0; client < 6; ++client) {
    EXPECT_NEAR(shares[client], clients.examples(client) > 0 ? 0.6 * 0.75 : 0, 0.03) << client;
  }
  EXPECT_EQ(Participation{0.01}.invited_of(5), 1);
}

TEST(Sampler, AWholeNumberOfClientsIsNotRoundedDown) {
  for (int percent = 1; percent <= 100; ++percent) {
    EXPECT_EQ(Participation{percent / 100.0}.invited_of(100), percent);
  }
}

struct WithState final : Strategy {
  explicit WithState(const Hyperparameters& given) : length(std::lround(given.at("length"))) {}
  StrategyNeeds declare(const WeightLayout& /*layout*/) override {
    return {.server_state = {{"own", length}}};
  }
  std::int64_t length;
};
const Registry<Method> kWithState(
    {"with_state", "", {Setting("length", "8.0", "")}, make_strategy<WithState>});

TEST(ProtocolCheck, NamesTheMethodAndTheFault) {
  const PrivacyOptions privacy{.clip = 1};
  const WeightLayout layout(tiny_graph());
  const std::vector<std::pair<Protocol, std::string>> cases{
      {{.method = "fedmagic"}, "central, ditto, fedadagrad"},
      {{"with_state", {{"length", 7}}}, "its array own must have"},
      {{"krum", {{"keep", 3}}}, "need 3 clients in a round, but a round invites 2"},
      {{.method = "fedsgd", .rounds = 1 << 20, .epochs = 1 << 20}, "too many"},
      {{.participation = {0.5}, .privacy = privacy}, "privacy.sampling_rate"},
      {{.method = "median", .privacy = privacy}, "median: DP-FedAvg"},
      {{.method = "scaffold", .privacy = privacy}, "scaffold: DP-FedAvg"},
      {{.method = "fedbn", .privacy = privacy}, "fedbn: DP-FedAvg"}};
  for (const auto& refused : cases) {
    EXPECT_THAT([&] { refused.first.check(layout, 2); },
                ThrowsMessage<InputError>(HasSubstr(refused.second)));
  }
  EXPECT_THROW(Protocol{.method = "median"}.check(layout, 1025), InputError);
}

}  // namespace
}  // namespace fedbench
