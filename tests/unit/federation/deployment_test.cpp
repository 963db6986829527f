// The virtual clock, the masks and the sampling of DP-SGD, without any training.
#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "federation/simulation/protocol.hpp"

namespace fedbench {
namespace {

StoredClients uneven_clients(int count, RandomKey key) {
  std::vector<RowRange> rows(count);
  for (int client = 0; client < count; ++client)
    rows[client].count = 1 + static_cast<int>(key.below(100, client));
  return StoredClients(rows);
}

Timeline timeline_of(const ClientSource& clients, Timeline::Rules rules, RandomKey key) {
  rules.bytes_to_server = 1000;
  rules.bytes_to_client = 3000;
  rules.forward_flops = [](std::int64_t examples) { return 1e10 * static_cast<double>(examples); };
  return {rules, clients, Sampler(clients, rules.participation, key, {}), key};
}

TEST(Timeline, ARoundEndsWithItsLastAwaitedClientOrAtItsDeadline) {
  const StoredClients clients({{0, 10}, {0, 40}, {0, 20}, {0, 30}});
  constexpr double kLinks = 2 * 0.05 + 8e-3 / 20 + 24e-3 / 100;
  const auto first_round = [&](SystemModel system, double sampling) {
    Timeline timeline = timeline_of(clients, {system, {sampling}}, {});
    timeline.advance_to(1);
    return timeline;
  };
  EXPECT_NEAR(first_round({}, 1).usage.virtual_seconds, 12 + kLinks, 1e-9);
  const Timeline late = first_round({.deadline_seconds = 7}, 1);
  EXPECT_EQ(late.arrivals(), (std::vector{0, 2}));
  EXPECT_EQ(late.usage.virtual_seconds, 7);
  const Timeline spare = first_round({.extra_clients = 1}, 0.5);
  EXPECT_EQ(spare.arrivals(), (std::vector{0, 2}));
  EXPECT_NEAR(spare.usage.virtual_seconds, 6 + kLinks, 1e-9);
  EXPECT_EQ(spare.usage.bytes_to_server, 2 * 1000);
  EXPECT_EQ(spare.usage.bytes_to_clients, 4 * 3000);
}

TEST(Timeline, InvitesClientsAsOftenAsTheyAreOnline) {
  const StoredClients clients = uneven_clients(200, {1});
  Timeline timeline =
      timeline_of(clients, {{.median = {.availability = 0.3}, .period_seconds = 1}}, {2});
  timeline.advance_to(50);
  EXPECT_NEAR(static_cast<double>(timeline.usage.bytes_to_server) / 1000 / 200 / 50, 0.3, 0.02);
}

TEST(Timeline, EachArrivalHasTrainedOnceFromAVersionThatWasKept) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const RandomKey key{seed};
    const int count = 2 + static_cast<int>(key.below(20, 0));
    const StoredClients clients = uneven_clients(count, key);
    const Timeline::Rules rules{
        {.median = {.availability = seed % 3 == 0 ? 0.2 : 1}, .spread = 1, .period_seconds = 5},
        {seed % 2 == 0 ? 1 : 0.4, seed % 5 == 0 ? 0.3 : 0},
        Asynchrony{1 + static_cast<int>(key.below(count, 1))},
        seed % 4 < 2};
    Timeline timeline = timeline_of(clients, rules, key);
    std::map<int, int> trained;
    std::set<int> kept;
    for (int step = 1; step <= 40; ++step) {
      const double before = timeline.usage.virtual_seconds;
      timeline.advance_to(step);
      ASSERT_GE(timeline.usage.virtual_seconds, before);
      ASSERT_EQ(std::ssize(timeline.arrivals()), rules.asynchrony->buffer);
      ASSERT_EQ(std::ranges::adjacent_find(timeline.turns(), {}, &Turn::client),
                timeline.turns().end());
      for (const Turn& turn : timeline.turns()) {
        ASSERT_TRUE(!turn.trains || turn.version == step - 1 || kept.contains(turn.version));
        ASSERT_EQ(trained.emplace(turn.client, turn.version).second, turn.trains);
        ASSERT_EQ(trained[turn.client], turn.version);
        if (turn.arrives) trained.erase(turn.client);
      }
      kept = timeline.versions(false);
      ASSERT_LE(std::ssize(kept) + std::ssize(trained), rules.participation.invited_of(count));
    }
    Timeline resumed = timeline_of(clients, rules, key);
    resumed.advance_to(40);
    EXPECT_EQ(resumed.usage.virtual_seconds, timeline.usage.virtual_seconds);
  }
}

TEST(Timeline, FedAsyncStillTrainsManyClientsAtATime) {
  const StoredClients clients = uneven_clients(16, {});
  Timeline timeline = timeline_of(clients, {.asynchrony = Asynchrony{1}, .trains_ahead = true}, {});
  double steps_that_train = 0;
  for (int step = 1; step <= 400; ++step) {
    timeline.advance_to(step);
    steps_that_train += std::ranges::any_of(timeline.turns(), &Turn::trains) ? 1 : 0;
  }
  EXPECT_GT(400 / steps_that_train, 2);
}

TEST(MaskRing, MasksCancelOverTheRanksWhoeverDropsOut) {
  int recovered = 0;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const RandomKey key{seed};
    std::vector<std::int32_t> invited(2 + key.below(24, 0));
    std::iota(invited.begin(), invited.end(), 0);
    std::vector<std::int32_t> reporting = invited;
    std::erase_if(reporting, [&](int client) { return key.uniform(client + 1) < 0.2; });
    const MaskRing ring(invited, reporting, key);
    if (!ring.is_recoverable()) continue;
    recovered += reporting.size() < invited.size() ? 1 : 0;
    std::map<Secret, int> masks;
    const auto is_open = [](const auto& mask) { return mask.second != 0; };
    for (const int rank : {0, 1}) {
      ring.play(rank, 2,
                [&](const Secret& secret, bool subtract) { masks[secret] += subtract ? -1 : 1; });
      EXPECT_EQ(std::ranges::any_of(masks, is_open), rank == 0) << seed;
    }
    EXPECT_GE(2 * masks.size(), reporting.size() * (2 + MaskRing::degree(std::ssize(invited))));
  }
  EXPECT_GT(recovered, 10);
}

TEST(MaskRing, CannotBeUnmaskedWithoutMostOfTheShares) {
  const std::vector all{0, 1, 2, 3};
  EXPECT_TRUE(MaskRing(all, std::span(all).first(3), {}).is_recoverable());
  EXPECT_FALSE(MaskRing(all, std::span(all).first(2), {}).is_recoverable());
}

TEST(PoissonBatches, HaveEachSampleIndependently) {
  constexpr int kSteps = 4000;
  const PrivateAveraging rule({.clip = 1, .sampling_rate = 0.2}, 30, {});
  std::vector<double> shares(30);
  double variance = 0;
  for (int step = 0; step < kSteps; ++step) {
    const std::vector<std::int32_t> batch = rule.batch(step, 30);
    for (const std::int32_t sample : batch) shares.at(sample) += 1.0 / kSteps;
    variance += std::pow(static_cast<double>(batch.size()) - 6, 2) / kSteps;
  }
  for (const double share : shares) EXPECT_NEAR(share, 0.2, 0.025);
  EXPECT_NEAR(variance, 30 * 0.2 * 0.8, 0.4);
  EXPECT_EQ(PrivateAveraging({.clip = 1}, 30, {}).batch(1, 30).size(), 30);
}

// Opacus's RDP accountant gives 7.3291.
TEST(SamplePrivacy, SpendsWhatOpacusSaysAndFindsTheNoiseAgain) {
  Protocol protocol{.rounds = 30, .epochs = 3, .batch = 4, .sample_privacy = {1, 1.5}};
  const std::vector<std::int64_t> sizes{400, 100, 0};
  EXPECT_EQ(protocol.guarantee(sizes).value().steps, 2250);
  EXPECT_NEAR(protocol.guarantee(sizes).value().spent.epsilon, 7.3291, 1e-4);
  protocol.sample_privacy = {1, 0, 7.3291};
  EXPECT_NEAR(protocol.private_steps(100).noise_multiplier, 1.5, 3e-4);
  EXPECT_LT(protocol.private_steps(400).noise_multiplier, 1.1);
  EXPECT_LE(protocol.guarantee(sizes).value().spent.epsilon, 7.3291);
}

}  // namespace
}  // namespace fedbench
