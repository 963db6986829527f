#include "suites/ensemble/rounds.hpp"

#include <gmock/gmock.h>

#include <array>
#include <set>

namespace fedbench::ensemble {
namespace {

using testing::ElementsAre;
using Pair = std::set<std::string>;

constexpr std::array kNames{"densenet169", "mobilenetv2", "xception",    "inceptionv3",
                            "resnet50",    "vgg16",       "densenet121", "resnet152v2"};
/// The paper's Table 3: each node's accuracy with each architecture.
const std::vector<std::vector<double>> kTable3{
    {0.8387, 0.9032, 0.7339, 0.8387, 0.6048, 0.6129, 0.9274, 0.8145},
    {0.8710, 0.8790, 0.7742, 0.8790, 0.6290, 0.7500, 0.9032, 0.8952},
    {0.8306, 0.7984, 0.8145, 0.8952, 0.6452, 0.6452, 0.9113, 0.8790},
    {0.8790, 0.9032, 0.7500, 0.8871, 0.5806, 0.4194, 0.9194, 0.8145},
    {0.8790, 0.8387, 0.7500, 0.8468, 0.6694, 0.7500, 0.9435, 0.8548}};
/// Its Table 4: each node's accuracy with the fine-tuned global ensemble, in rounds 2 to 7.
const std::vector<std::vector<double>> kTable4{{0.9194, 0.8871, 0.9435, 0.9274, 0.9516, 0.9194},
                                               {0.8790, 0.7823, 0.9113, 0.9597, 0.9274, 0.9032},
                                               {0.8548, 0.9032, 0.9274, 0.9516, 0.9194, 0.9113},
                                               {0.8710, 0.8387, 0.9355, 0.9677, 0.9435, 0.9274},
                                               {0.9194, 0.7661, 0.9032, 0.9274, 0.9597, 0.9194}};

/// Trains nothing: it makes up members, and reads their accuracy from the paper.
class Replay final : public Hospitals {
 public:
  explicit Replay(std::size_t members_per_slot) : members_per_slot_(members_per_slot) {}

  std::vector<std::vector<Candidate>> train_architectures() override {
    std::vector<std::vector<Candidate>> all;
    for (const std::vector<double>& node : kTable3) {
      all.emplace_back();
      for (std::size_t model = 0; model < node.size(); ++model) {
        all.back().push_back({kNames.at(model), {{new_member()}}, node[model]});
      }
    }
    return all;
  }

  std::vector<Candidate> fine_tune(const Ensemble& global, int round) override {
    std::vector<Candidate> all;
    for (const std::vector<double>& node : kTable4) {
      Ensemble tuned = global;
      for (Voter& voter : tuned) voter.member = new_member();
      all.push_back({"R" + std::to_string(round - 1),
                     trim(tuned, std::vector(tuned.size(), 0.5), members_per_slot_),
                     node.at(round - 2)});
    }
    return all;
  }

  Ensemble close_round(int /*round*/, std::span<const Kept> kept, Ensemble vote) override {
    pairs.emplace_back();
    for (const Kept& two : kept) pairs.back().push_back({two.at(0).name, two.at(1).name});
    sizes.push_back(vote.size());
    return vote;
  }

  std::vector<std::vector<Pair>> pairs;  ///< By round and node.
  std::vector<std::size_t> sizes;        ///< Of each round's global ensemble.

 private:
  Member new_member() { return {std::to_string(++members_)}; }

  std::size_t members_per_slot_;
  int members_ = 0;
};

Conclusion run_from_start(Hospitals& hospitals, int max_rounds) {
  RoundState standing;
  while (true) {
    if (auto conclusion = run_round(hospitals, max_rounds, standing)) return std::move(*conclusion);
  }
}

TEST(Table4, GivesThePapersKeptPairsAndStopsAtRound7) {
  Replay replay(0);
  const Conclusion conclusion = run_from_start(replay, 10);
  EXPECT_EQ(conclusion.rounds, 7);
  EXPECT_EQ(conclusion.ending, Ending::no_change);

  // What round r keeps is the first two rows of a node in the table's column r + 1.
  const std::string best = "densenet121";
  const auto pair = [](const std::string& one, const std::string& other) {
    return Pair{one, other};
  };
  const std::vector last{pair("R3", "R5"), pair("R4", "R5"), pair("R3", "R4"), pair("R4", "R5"),
                         pair(best, "R5")};
  const std::vector<std::vector<Pair>> printed{
      {pair(best, "mobilenetv2"), pair(best, "resnet152v2"), pair(best, "inceptionv3"),
       pair(best, "mobilenetv2"), pair(best, "densenet169")},
      {pair(best, "R1"), pair(best, "resnet152v2"), pair(best, "inceptionv3"),
       pair(best, "mobilenetv2"), pair(best, "R1")},
      {pair(best, "R1"), pair(best, "resnet152v2"), pair(best, "R2"), pair(best, "mobilenetv2"),
       pair(best, "R1")},
      {pair(best, "R3"), pair(best, "R3"), pair(best, "R3"), pair(best, "R3"), pair(best, "R1")},
      {pair(best, "R3"), pair("R3", "R4"), pair("R3", "R4"), pair("R3", "R4"), pair(best, "R4")},
      last,
      last};
  EXPECT_EQ(replay.pairs, printed);
}

TEST(Table4, ImpliesAnEnsembleThatGrowsFivefoldEachRound) {
  Replay replay(0);
  double total = 0;
  for (const Voter& voter : run_from_start(replay, 10).global) total += voter.weight;
  EXPECT_THAT(replay.sizes, ElementsAre(10, 28, 55, 235, 1162, 5464, 5464));
  EXPECT_NEAR(total, 1, 1e-12);
}

TEST(Table4, ThreeMembersASlotStayWithinThirty) {
  Replay replay(3);
  run_from_start(replay, 10);
  EXPECT_THAT(replay.sizes, ElementsAre(10, 14, 16, 20, 26, 28, 28));
}

TEST(Rounds, StopAtTheLimit) {
  Replay replay(0);
  const Conclusion conclusion = run_from_start(replay, 3);
  EXPECT_EQ(conclusion.ending, Ending::max_rounds);
  EXPECT_EQ(conclusion.global.size(), 55);
}

TEST(Rounds, FirstRoundTiesGoToTheLowerLossAndADivergedModelIsNeverKept) {
  const Ensemble one{{{"member"}}};
  const Kept kept = best_of({{"diverged", {}, 1, 0},
                             {"unsure", one, 0.9, 0.6},
                             {"worse", one, 0.8, 0.1},
                             {"sure", one, 0.9, 0.2},
                             {"fairly sure", one, 0.9, 0.3}});
  ASSERT_EQ(kept.size(), 2);
  EXPECT_EQ(kept[0].name, "sure");
  EXPECT_EQ(kept[1].name, "fairly sure");
}

}  // namespace
}  // namespace fedbench::ensemble
