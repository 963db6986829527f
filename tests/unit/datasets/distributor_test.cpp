#include "datasets/partition/distributor.hpp"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "core/error.hpp"

namespace fedbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Patients of 1 to `largest_group` images, of one class each, and of any qualities.
struct GradedImages {
  GradedImages(const std::map<std::string, int>& sources, int classes, int largest_group,
               RandomKey key) {
    for (int label = 0; label < classes; ++label) dataset.classes.push_back(std::to_string(label));
    for (const auto& [source, patients] : sources) {
      for (int patient = 0; patient < patients; ++patient) {
        const auto group = static_cast<int>(all.size());
        for (int left = 1 + static_cast<int>(key.below(largest_group, group)); left > 0; --left) {
          dataset.samples.push_back({.label = patient % classes, .source = source, .group = group});
          qualities.push_back({.grade = kQualities[key.with("quality").below(3, all.size())]});
          all.push_back(static_cast<int>(all.size()));
        }
      }
    }
  }

  [[nodiscard]] DistributorOptions targets(const std::vector<double>& positive, int size) const {
    const std::vector<QualityMix> mixes{{0.6, 0.1}, {0.35, 0.2}, {0.25, 0.25}};
    const auto bases = default_bases(dataset, static_cast<int>(positive.size()));
    DistributorOptions options;
    for (std::size_t client = 0; client < positive.size(); ++client) {
      options.clients.push_back({bases[client], size, positive[client], mixes[client % 3]});
    }
    return options;
  }

  [[nodiscard]] Distribution give(const DistributorOptions& options, RandomKey key = {}) const {
    return distribute(dataset, all, qualities, options, key);
  }

  /// [classes, qualities]
  [[nodiscard]] std::vector<int> kinds(const SampleIndices& indices) const {
    std::vector<int> counts(3 * dataset.classes.size());
    for (const int at : indices) {
      ++counts[3 * dataset.samples[at].label + static_cast<int>(qualities[at].grade)];
    }
    return counts;
  }

  [[nodiscard]] std::map<std::string, int> sources(const SampleIndices& indices) const {
    std::map<std::string, int> counts;
    for (const int at : indices) ++counts[dataset.samples[at].source];
    return counts;
  }

  DatasetIndex dataset;
  std::vector<ImageQuality> qualities;
  SampleIndices all;
};

TEST(Distributor, MeetsTheTargetsAndSharesNoPatientWhateverTheSources) {
  const std::vector<std::map<std::string, int>> layouts{
      {{"", 1200}},
      {{"a", 600}, {"b", 600}},
      {{"a", 400}, {"b", 400}, {"c", 400}},
      {{"a", 40}, {"b", 90}, {"c", 5}, {"d", 10}, {"pool", 1200}}};
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const GradedImages data(layouts[seed % 4], 2, 1 + static_cast<int>(seed % 3), {seed});
    const Distribution hd = data.give(data.targets({0.2, 0.5, 0.8}, 200), {seed});
    EXPECT_THAT(data.kinds(hd.clients[0]), ElementsAre(96, 48, 16, 24, 12, 4));
    EXPECT_THAT(data.kinds(hd.clients[1]), ElementsAre(35, 45, 20, 35, 45, 20));
    EXPECT_THAT(data.kinds(hd.clients[2]), ElementsAre(10, 20, 10, 40, 80, 40));

    std::set<int> used;
    std::map<int, const SampleIndices*> homes;
    for (const SampleIndices* part : {&hd.clients[0], &hd.clients[1], &hd.clients[2], &hd.pool}) {
      for (const int at : *part) {
        EXPECT_TRUE(used.insert(at).second);
        EXPECT_EQ(homes.try_emplace(data.dataset.samples[at].group, part).first->second, part);
      }
    }
    EXPECT_FALSE(hd.pool.empty());
    EXPECT_EQ(data.give(data.targets({0.2, 0.1, 0.9}, 200), {seed}).clients[0], hd.clients[0]);
    EXPECT_NE(data.give(data.targets({0.2, 0.5, 0.8}, 200), {seed + 1}).clients[0], hd.clients[0]);
  }
}

TEST(Distributor, ABaseIsOneClientsAloneAndThePoolTopsItUp) {
  const GradedImages data({{"a", 12}, {"b", 600}, {"c", 6}, {"d", 6}, {"pool", 700}}, 2, 1, {});
  const DistributorOptions options = data.targets({0.5, 0.5, 0.5}, 100);
  EXPECT_THAT(options.clients[0].base, ElementsAre("a", "d"));
  const Distribution given = data.give(options);
  using Counts = std::map<std::string, int>;
  EXPECT_EQ(data.sources(given.clients[1]), (Counts{{"b", 100}}));
  EXPECT_EQ(data.sources(given.clients[2]), (Counts{{"c", 6}, {"pool", 94}}));
  EXPECT_EQ(data.sources(given.pool).size(), 1);
}

TEST(Distributor, ASharedSourceGivesCappedBases) {
  const GradedImages data({{"a", 200}, {"b", 20000}}, 2, 1, {});
  DistributorOptions options = data.targets({0.5, 0.5, 0.5}, 100);
  options.base_cap = 0.3;
  const Distribution given = data.give(options);
  // Each has about its 30 from the base, and next to none of that rare source from the pool.
  for (const int client : {0, 2}) EXPECT_NEAR(data.sources(given.clients[client])["a"], 28, 6);
}

TEST(Distributor, UsesEveryImageIfItMust) {
  GradedImages data({{"a", 30}, {"b", 30}}, 3, 1, {});
  for (ImageQuality& quality : data.qualities) quality.grade = Quality::usable;
  DistributorOptions options = data.targets({1, 1.0 / 3, 2.0 / 3, 2.0 / 3}, 15);
  options.clients[0].size = 12;
  options.clients[1].size = 12;
  options.clients[2].size = 21;
  for (ClientTarget& target : options.clients) target.mix = {0, 0};
  const Distribution given = data.give(options);
  EXPECT_THAT(data.kinds(given.clients[0]), ElementsAre(0, 0, 0, 0, 6, 0, 0, 6, 0));
  EXPECT_THAT(given.pool, testing::IsEmpty());
}

TEST(Distributor, SaysHowManyOfWhatAreMissing) {
  GradedImages data({{"", 100}}, 2, 1, {});
  for (ImageQuality& quality : data.qualities) quality.grade = Quality::good;
  DistributorOptions options{.clients = {{{}, 40, 0, {1, 0}}, {{}, 40, 0.5, {0.9, 0.1}}}};
  EXPECT_THAT(
      [&] { (void)data.give(options); },
      testing::ThrowsMessage<InputError>(testing::EndsWith(
          R"(client 1 lacks 12 of its 40 images: 8 Good "0", 2 Reject "0", 2 Reject "1")")));
  options.clients[0].base = {"elsewhere"};
  EXPECT_THAT([&] { (void)data.give(options); },
              testing::ThrowsMessage<InputError>(HasSubstr("\"elsewhere\"")));
}

TEST(BalancedDraw, FollowsTheRarestClassAndTheLimit) {
  const GradedImages data({{"", 31}}, 3, 1, {});
  EXPECT_EQ(balanced_draw(data.dataset, data.all, 0, {}).size(), 30);
  std::vector<int> labels;
  for (const int at : balanced_draw(data.dataset, data.all, 8, {})) labels.push_back(at % 3);
  EXPECT_THAT(labels, testing::UnorderedElementsAre(0, 0, 1, 1, 2, 2));
}

}  // namespace
}  // namespace fedbench
