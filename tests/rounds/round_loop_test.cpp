// Who takes part, what a run reports, and how runs share the machine.
#include <malloc.h>

#include <array>

#include "core/error.hpp"
#include "tests/rounds/run_plan.hpp"

namespace fedbench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

RoundPlan plan_of_every_method(std::vector<int> images) {
  RoundPlan plan = tiny_plan(std::move(images), 4);
  for (const Method& method : methods()) {
    add_run(plan, std::string(method.name)).start = static_cast<int>(plan.runs.size()) / 4;
  }
  return plan;
}

TEST(RoundLoop, ARunIsTheSameAloneAndAmongOthersOnAnyWorkersAndMemory) {
  RoundPlan plan = plan_of_every_method({5, 0, 9, 4, 6});
  for (MethodRun& run : plan.runs) run.participation = {0.75, 0.2};
  const auto together = run_plan(plan, {.threads = 3});
  const auto in_turn = run_plan(plan, {.state_bytes = 1});
  for (std::size_t run = 0; run < plan.runs.size(); ++run) {
    ASSERT_FALSE(together[run].models.empty()) << plan.runs[run].method;
    EXPECT_EQ(together[run].models, in_turn[run].models) << plan.runs[run].method;
    EXPECT_EQ(together[run].end().scores.back().probabilities,
              in_turn[run].end().scores.back().probabilities);
  }
}

TEST(RoundLoop, RunsShareAStepAsFarAsTheMemoryGoes) {
  RoundPlan plan = tiny_plan({4, 4});
  for (int run = 0; run < 5; ++run) add_run(plan, "fedavg");
  const std::size_t one_run = 3 * sizeof(float) * plan.graph.size;
  EXPECT_EQ(PlanRunner(plan).loop.step().size(), 5);
  EXPECT_EQ(PlanRunner(plan, {.state_bytes = 2 * one_run}).loop.step().size(), 2);
}

TEST(RoundLoop, TheWorkThatItForeseesIsTheWorkThatItDoes) {
  const RoundPlan plan = plan_of_every_method({5, 3});
  PlanRunner runner(plan, {.threads = 2, .state_bytes = 100'000});
  double left = static_cast<double>(plan.runs.size() - 1) * 8 * 3 * 2;
  while (!runner.loop.done()) {
    EXPECT_EQ(runner.loop.work_left(), left);
    left -= runner.loop.next_work();
    runner.step();
    EXPECT_NEAR(std::exchange(runner.progress, 0), 1, 1e-9);
  }
  EXPECT_EQ(left, 0);
}

TEST(RoundLoop, MemoryIsFlatOver200Rounds) {
  RoundPlan plan = plan_of_every_method({2, 3, 2});
  for (MethodRun& run : plan.runs) {
    run.rounds = 201;
    run.epochs = 1;
    run.participation.sampling = 0.7;
  }
  PlanRunner runner(plan, {.threads = 1});
  const auto heap_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) runner.loop.step();
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
  };
  const double early = heap_after(20);
  // One small allocation kept by each run in each round would be twice this.
  EXPECT_NEAR(heap_after(180), early, 40'000);
  EXPECT_EQ(runner.loop.step().size(), plan.runs.size() - 1);
}

TEST(RoundLoop, AMethodThatDivergesEndsThereAndTheOthersGoOn) {
  RoundPlan plan = tiny_plan({5, 6, 7});
  const ClientFault fault{.client = 2, .scale = 3e38F};
  add_run(plan, "median").faults = {fault};
  const RunHistory alone = run_plan(plan).front();
  add_run(plan, "fedavg").faults = {fault};
  add_run(plan, "fedadam", {{"eta", 1e30}}).rounds = 1;
  const auto runs = run_plan(plan);
  EXPECT_EQ(runs[0].rounds.size(), 3);
  EXPECT_EQ(runs[0].model(), alone.model());
  for (const RunHistory& run : std::span(runs).subspan(1)) {
    EXPECT_TRUE(run.end().diverged && run.end().last);
    EXPECT_EQ(run.end().round, 1);
    EXPECT_TRUE(run.models.empty());
    ASSERT_EQ(run.end().scores.size(), 2);
    EXPECT_THAT(run.end().scores[1].probabilities,
                testing::AllOf(testing::SizeIs(16), testing::Each(testing::IsNan())));
  }
}

TEST(RoundLoop, ScoringAlongTheWayNeverEndsARun) {
  RoundPlan plan = tiny_plan({5, 6});
  for (const int every : {0, 1}) add_run(plan, "fedadam", {{"eta", 1e30}}).score_every = every;
  const auto runs = run_plan(plan);
  EXPECT_THAT(runs[1].rounds.front().scores.at(0).probabilities,
              testing::Contains(testing::IsNan()));
  EXPECT_EQ(runs[0].end().round, 2);
  EXPECT_EQ(runs[1].end().round, 2);
}

TEST(RoundLoop, EveryMethodThatTrainsReportsDivergenceAtAnAbsurdLearningRate) {
  RoundPlan plan = plan_of_every_method({5, 6, 7});
  plan.training.learning_rate = 3e38F;
  const auto runs = run_plan(plan);
  for (std::size_t run = 0; run < runs.size(); ++run) {
    EXPECT_EQ(runs[run].end().diverged, plan.runs[run].method != "initial") << run;
  }
}

TEST(RoundLoop, ARoundThatNobodyReportsToChangesNothing) {
  RoundPlan plan = tiny_plan({5, 6});
  for (const char* method : {"fedadam", "fedbn", "krum"})
    add_run(plan, method).participation.dropout = 1;
  for (const RunHistory& run : run_plan(plan)) {
    EXPECT_THAT(run.models, testing::ElementsAre(testing::Pair(kServer, tiny_start())));
    EXPECT_EQ(run.end().bytes_to_server, 0);
    EXPECT_GT(run.end().bytes_to_clients, 0);
  }
}

TEST(RoundLoop, TheClientsThatReportShareAllTheWeight) {
  RoundPlan plan = tiny_plan({5, 6, 7});
  add_run(plan, "local").rounds = 1;
  add_run(plan, "fedavg").rounds = 1;
  plan.runs[1].participation.sampling = 0.5;
  const auto runs = run_plan(plan);
  ASSERT_EQ(runs[1].end().trained.size(), 1);
  EXPECT_LT(distance_between(runs[1].model(), runs[0].model(runs[1].end().trained[0].client)),
            1e-8);
}

TEST(Attendance, InvitesEvenlyAmongClientsWithImagesAndLosesSome) {
  constexpr int kRounds = 4000;
  const std::vector<std::int64_t> images{3, 0, 900, 1, 5, 7};
  const MethodRun run{.key = {9}, .participation = {0.79, 0.25}};
  std::array<double, 6> shares{};
  for (int round = 1; round <= kRounds; ++round) {
    const auto [invited, reporting] = attendance(run, images, round);
    ASSERT_EQ(invited, 3);
    ASSERT_EQ(std::ranges::adjacent_find(reporting, std::greater_equal()), reporting.end());
    for (const int client : reporting) shares.at(client) += 1.0 / kRounds;
  }
  for (int client = 0; client < 6; ++client) {
    EXPECT_NEAR(shares[client], images[client] > 0 ? 0.6 * 0.75 : 0, 0.03) << client;
  }
  EXPECT_EQ(attendance({.participation = {.sampling = 0.01}}, images, 1).reporting.size(), 1);
}

TEST(Attendance, AWholeNumberOfClientsIsNotRoundedDown) {
  const std::vector<std::int64_t> images(100, 1);
  for (int percent = 1; percent <= 100; ++percent) {
    EXPECT_EQ(attendance({.participation = {percent / 100.0}}, images, 1).invited, percent);
  }
}

TEST(CheckRun, NamesTheMethodAndTheFault) {
  const PrivacyOptions privacy{.clip = 1};
  const std::vector<std::pair<MethodRun, std::string>> cases{
      {{.method = "fedmagic"}, "use one of initial, local"},
      {{"fedavg", {{"mu", 1}}}, "fedavg has no setting mu"},
      {{"fedprox", {{"mu", -1}}}, "fedprox: mu is -1"},
      {{"fedprox", {{"mu", std::nan("")}}}, "fedprox: mu is nan"},
      {{"fedyogi", {{"tau", 0}}}, "tau is 0"},
      {{"fedadam", {{"beta2", 1}}}, "beta2 is 1"},
      {{"trimmed_mean", {{"trim", 0.6}}}, "trim is 0.6"},
      {{"krum", {{"keep", 1.5}}}, "whole number"},
      {{"krum", {{"keep", 3}}}, "need 3 clients in a round, but a round invites 2"},
      {{.method = "fedsgd", .rounds = 1 << 20, .epochs = 1 << 20}, "too many"},
      {{.method = "fedavg", .participation = {.sampling = 0}}, "sampling is 0"},
      {{.method = "fedavg", .faults = {{.client = 3}}}, "not among the 3"},
      {{.method = "fedavg", .faults = {{1}, {1}}}, "the same client"},
      {{.method = "fedavg", .participation = {0.5}, .privacy = privacy}, "privacy.sampling_rate"},
      {{.method = "median", .privacy = privacy}, "median: DP-FedAvg"},
      {{.method = "scaffold", .privacy = privacy}, "scaffold: DP-FedAvg"},
      {{.method = "fedbn", .privacy = privacy}, "fedbn: DP-FedAvg"}};
  for (const auto& [given, message] : cases) {
    MethodRun run = given;
    run.train = {0, 1, 2};
    const std::vector<std::int64_t> images{4, 0, 4};
    EXPECT_THAT([&] { check_run(run, images); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
  EXPECT_THROW(check_run({.method = "central"}, {0, 0}), InputError);
  EXPECT_THROW(check_run({.method = "median"}, std::vector<std::int64_t>(1025, 1)), InputError);
}

}  // namespace
}  // namespace fedbench
