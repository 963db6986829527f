#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <numeric>
#include <thread>

#include "core/error.hpp"
#include "mpi/message.hpp"
#include "tests/support/test_world.hpp"

namespace fedbench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Longer than one piece of a message. The period of 251 shows up a piece that lands out of place.
std::string pattern(int seed, std::size_t length = 9'000'001) {
  std::string text(251, 0);
  std::iota(text.begin(), text.end(), static_cast<char>(seed));
  text.reserve(length);
  while (text.size() < length) text.append(text, 0, length - text.size());
  text.resize(length);
  return text;
}

TEST(World, RanksOfOneNodeDoNotClaimMoreCoresThanItHas) {
  const World& world = test_world();
  EXPECT_EQ(world.local_rank(), world.rank());
  EXPECT_EQ(world.local_size(), world.size());
  std::vector<std::int64_t> cores{world.fair_cores()};
  world.sum(cores);
  EXPECT_GE(cores[0], world.size());
  EXPECT_LE(cores[0], std::max<int>(world.size(), std::thread::hardware_concurrency()));
}

TEST(World, BroadcastsFromAnyRoot) {
  const World& world = test_world();
  const int root = world.size() - 1;
  EXPECT_TRUE(world.broadcast_text(pattern(world.rank()), root) == pattern(root));
  EXPECT_EQ(world.broadcast_text(world.rank() == 0 ? "" : "ignored"), "");
}

TEST(World, GathersUnequalLengths) {
  const World& world = test_world();
  const auto text_of = [](int rank) { return pattern(rank, rank == 1 ? 0 : 5'000'000 + rank); };
  const std::vector<std::string> all = world.all_gather(text_of(world.rank()));
  ASSERT_EQ(all.size(), world.size());
  for (int rank = 0; rank < world.size(); ++rank) EXPECT_TRUE(all[rank] == text_of(rank)) << rank;
}

TEST(World, GathersOnRank0Alone) {
  const World& world = test_world();
  const auto text_of = [](int rank) { return pattern(rank, rank == 1 ? 0 : 5'000'000 + rank); };
  const std::vector<std::string> all = world.gather_on_rank_0(text_of(world.rank()));
  ASSERT_EQ(all.size(), world.rank() == 0 ? world.size() : 0);
  for (int rank = 0; rank < std::ssize(all); ++rank)
    EXPECT_TRUE(all[rank] == text_of(rank)) << rank;
}

TEST(World, SumsAnyNumberOfValues) {
  const World& world = test_world();
  const std::int64_t ranks = world.size();
  for (const int count : {0, 1, 8, 9, 10, 31, 1000, (1 << 19) + 5}) {
    std::vector<std::int64_t> values(count);
    std::vector<std::int64_t> wanted(count);
    for (std::int64_t at = 0; at < count; ++at) {
      values[at] = (at + 1) << (world.rank() % 32);
      for (int rank = 0; rank < ranks; ++rank) wanted[at] += (at + 1) << (rank % 32);
    }
    world.sum(values);
    EXPECT_TRUE(values == wanted) << count;
  }
}

void pass_round_a_ring(std::size_t length) {
  const World& world = test_world();
  const int next = (world.rank() + 1) % world.size();
  const int previous = (world.rank() + world.size() - 1) % world.size();
  std::string received(length, 0);
  std::string second(3, 0);
  {
    const std::string sent = pattern(world.rank(), length);
    world.exchange(std::array{Send{next, std::as_bytes(std::span(sent))},
                              Send{next, std::as_bytes(std::span("end", 3))}},
                   std::array{Receive{previous, std::as_writable_bytes(std::span(received))},
                              Receive{previous, std::as_writable_bytes(std::span(second))}});
  }
  EXPECT_TRUE(received == pattern(previous, length));
  EXPECT_EQ(second, "end");
}

TEST(World, ExchangesInTheOrderListed) { pass_round_a_ring(9'000'001); }

TEST(World, DISABLED_ExchangesMoreThan2GiB) { pass_round_a_ring((std::size_t{1} << 31) + 12'345); }

TEST(World, OneRanksBadInputIsThrownOnAll) {
  const World& world = test_world();
  const auto fail_on_the_last = [&] {
    if (world.rank() == world.size() - 1) throw InputError("scan.png is damaged");
  };
  EXPECT_THAT([&] { world.together(fail_on_the_last); },
              ThrowsMessage<InputError>("scan.png is damaged"));
  EXPECT_THROW(world.together([] { throw CheckFailed("wrong"); }), CheckFailed);
}

TEST(World, AWaitLeavesTheCoreFree) {
  const World& world = test_world();
  world.barrier();
  const std::clock_t before = std::clock();
  const Stopwatch stopwatch;
  if (world.rank() == 0)
    wait_until([&] { return stopwatch.elapsed().count() > 0.5; }, Seconds(9), "");
  world.barrier();
  EXPECT_LT(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC, 0.15);
}

TEST(World, AWaitEndsAtItsDeadline) {
  World& world = test_world();
  EXPECT_THAT([] { wait_until([] { return false; }, Seconds(0.01), "a broadcast"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("a broadcast did not end")));
  // Rank 0 comes to the barrier only when every other rank says that it has given up on it.
  std::array<std::byte, 1> word{};
  if (world.rank() == 0) {
    for (int rank = 1; rank < world.size(); ++rank)
      world.exchange({}, std::array{Receive{rank, word}});
    world.barrier();
  } else {
    const Seconds usual = world.deadline();
    world.set_deadline(Seconds(0.01));
    EXPECT_THAT([&] { world.barrier(); }, ThrowsMessage<std::runtime_error>(HasSubstr("deadline")));
    world.set_deadline(usual);
    world.exchange(std::array{Send{0, word}}, {});
  }
  world.barrier();
}

TEST(Message, GivesBackWhatWasWrittenAndRefusesACutOne) {
  const std::tuple<int, std::string, std::vector<std::vector<float>>> values{
      7, "name", {{1, 2}, {}, {3}}};
  using Values = std::remove_const_t<decltype(values)>;
  const std::string bytes = to_bytes(values);
  EXPECT_EQ(from_bytes<Values>(bytes), values);
  EXPECT_THROW(from_bytes<Values>(bytes.substr(0, bytes.size() - 1)), std::runtime_error);
}

}  // namespace
}  // namespace fedbench
