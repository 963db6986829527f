#include <gmock/gmock.h>

#include <array>
#include <iostream>

#include "core/error.hpp"
#include "tests/support/on_any_device.hpp"

namespace fedbench {
namespace {

class CollectivesTest : public OnAnyDevice {
 protected:
  /// Of another length for each rank.
  static std::string words_of(int rank) { return std::string(1000 * rank + 3, 'a' + rank % 26); }
};

TEST_F(CollectivesTest, SumsBeyondThePrecisionOfADouble) {
  std::cout << "Collectives: " << server_.description << '\n';
  constexpr std::int64_t kLarge = (std::int64_t{1} << 55) + 1;
  const std::int64_t ranks = world_.size();
  const std::vector<std::int64_t> own{kLarge, -world_.rank()};
  const Buffer values = to_device<std::int64_t>(*stream_, own);
  stream_->synchronise();
  server_.collectives->sum(values.as<std::int64_t>(), own.size());
  EXPECT_THAT(to_host(*stream_, values.as<std::int64_t>(), own.size()),
              testing::ElementsAre(kLarge * ranks, -ranks * (ranks - 1) / 2));
}

TEST_F(CollectivesTest, SumsFloats) {
  const auto ranks = static_cast<float>(world_.size());
  const Buffer values = to_device<float>(*stream_, std::vector{0.25F, -1.0F * world_.rank()});
  stream_->synchronise();
  server_.collectives->sum(values.as<float>(), 2);
  EXPECT_THAT(to_host(*stream_, values.as<float>(), 2),
              testing::ElementsAre(ranks / 4, -ranks * (ranks - 1) / 2));
}

TEST_F(CollectivesTest, AgreementNeedsEveryRank) {
  EXPECT_TRUE(server_.collectives->all_agree(true));
  EXPECT_FALSE(server_.collectives->all_agree(world_.rank() != world_.size() - 1));
}

TEST_F(CollectivesTest, GathersAnyLengths) {
  const std::vector<std::string> all = server_.collectives->all_gather(words_of(world_.rank()));
  for (int rank = 0; rank < world_.size(); ++rank) EXPECT_EQ(all.at(rank), words_of(rank));
  EXPECT_EQ(server_.collectives->all_gather(""), std::vector<std::string>(world_.size()));
}

TEST_F(CollectivesTest, Broadcasts) {
  const int root = world_.size() - 1;
  std::string text = words_of(root);
  if (world_.rank() != root) text.assign(text.size(), '?');
  server_.collectives->broadcast(std::as_writable_bytes(std::span(text)), root);
  EXPECT_EQ(text, words_of(root));
}

TEST_F(CollectivesTest, MovesToTheNextRank) {
  const int previous = (world_.rank() + world_.size() - 1) % world_.size();
  const std::string sent = words_of(world_.rank());
  std::string received(words_of(previous).size(), '?');
  server_.collectives->exchange(
      std::array{Send{(world_.rank() + 1) % world_.size(), std::as_bytes(std::span(sent))}},
      std::array{Receive{previous, std::as_writable_bytes(std::span(received))}});
  EXPECT_EQ(received, words_of(previous));
}

TEST_F(CollectivesTest, MovesDeviceMemoryToTheNextRank) {
  const int previous = (world_.rank() + world_.size() - 1) % world_.size();
  const std::string expected = words_of(previous);
  const Buffer sent = to_device<char>(*stream_, words_of(world_.rank()));
  const Buffer received = device_->allocate(expected.size());
  stream_->synchronise();
  server_.collectives->exchange_on_device(
      std::array{Send{(world_.rank() + 1) % world_.size(), {sent.as(), sent.bytes()}}},
      std::array{Receive{previous, {received.as(), received.bytes()}}});
  EXPECT_THAT(to_host(*stream_, received.as<char>(), expected.size()),
              testing::ElementsAreArray(expected));
}

TEST(Collectives, NcclIsRefusedWithoutGpus) {
  const ChosenDevice cpu = choose_device("cpu");
  EXPECT_THAT([&] { choose_collectives("nccl", test_world(), *cpu.device); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("not every rank has a GPU")));
  EXPECT_THROW(choose_collectives("gloo", test_world(), *cpu.device), InputError);
}

}  // namespace
}  // namespace fedbench
