#include "datasets/partition/partition.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "datasets/partition/partition_file.hpp"
#include "tests/support/refusal.hpp"

namespace fedbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// `counts[label]` samples of each class, in groups of 1 to `largest_group`.
DatasetIndex cohort(const std::vector<int>& counts, int largest_group = 1, RandomKey key = {}) {
  DatasetIndex dataset;
  for (int label = 0; label < std::ssize(counts); ++label) {
    dataset.classes.push_back(std::to_string(label));
    for (int left = counts[label]; left > 0;) {
      const auto group = static_cast<int>(dataset.samples.size());
      const int size = std::min(left, 1 + static_cast<int>(key.below(largest_group, group)));
      dataset.samples.insert(dataset.samples.end(), size, {.label = label, .group = group});
      left -= size;
    }
  }
  return dataset;
}

SampleIndices everything(const DatasetIndex& dataset) {
  SampleIndices indices(dataset.samples.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

std::vector<int> class_counts(const DatasetIndex& dataset, const SampleIndices& indices) {
  std::vector<int> counts(dataset.classes.size());
  for (const int index : indices) ++counts[dataset.samples[index].label];
  return counts;
}

void expect_whole_groups_placed_once(const DatasetIndex& dataset,
                                     const std::vector<SampleIndices>& parts) {
  SampleIndices placed;
  std::map<int, const SampleIndices*> homes;
  for (const SampleIndices& part : parts) {
    EXPECT_TRUE(std::ranges::is_sorted(part));
    for (const int index : part) {
      placed.push_back(index);
      EXPECT_EQ(homes.try_emplace(dataset.samples[index].group, &part).first->second, &part);
    }
  }
  std::ranges::sort(placed);
  EXPECT_EQ(placed, everything(dataset));
}

TEST(Partition, PlacesEveryGroupOnceWhateverTheOrderGiven) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const RandomKey key{seed};
    const DatasetIndex dataset = cohort({60, 25, static_cast<int>(seed % 4)}, 3, key);
    const PartitionOptions options{
        .kind = seed % 3 == 0 ? PartitionKind::iid : PartitionKind::dirichlet,
        .clients = 1 + static_cast<int>(seed % 7),
        .alpha = seed % 2 == 0 ? 1e-6 : 0.5,
        .min_samples = 4};
    const auto clients = partition(dataset, everything(dataset), options, key);
    ASSERT_EQ(clients.size(), options.clients);
    expect_whole_groups_placed_once(dataset, clients);
    for (const SampleIndices& client : clients) EXPECT_GE(client.size(), 4);
    EXPECT_EQ(partition(dataset, shuffled(everything(dataset), key), options, key), clients);
  }
}

TEST(Partition, IidSharesEachClassEvenlyAndFollowsTheKey) {
  const DatasetIndex dataset = cohort({234, 390});
  const auto clients = partition(dataset, everything(dataset), {.clients = 5}, {1});
  for (const SampleIndices& client : clients) {
    EXPECT_THAT(class_counts(dataset, client), ElementsAre(testing::AnyOf(46, 47), 78));
  }
  EXPECT_NE(partition(dataset, everything(dataset), {.clients = 5}, {2}), clients);
}

TEST(Partition, DirichletSharesHaveTheDistributionsMoments) {
  // One of k shares is Beta(alpha, (k - 1) alpha), of variance (k - 1) / (k^2 (k alpha + 1)).
  constexpr int draws = 400;
  const DatasetIndex dataset = cohort({100});
  for (const double alpha : {0.1, 1.0, 10.0}) {
    const PartitionOptions options{PartitionKind::dirichlet, 4, alpha, 0};
    double first_mean = 0;
    double variance = 0;
    for (std::uint64_t seed = 0; seed < draws; ++seed) {
      const auto clients = partition(dataset, everything(dataset), options, {seed});
      first_mean += clients[0].size() / 100.0 / draws;
      for (const SampleIndices& client : clients) {
        const double deviation = client.size() / 100.0 - 0.25;
        variance += deviation * deviation / (4 * draws);
      }
    }
    EXPECT_NEAR(first_mean, 0.25, 0.06);
    EXPECT_NEAR(variance * 16 * (4 * alpha + 1) / 3, 1, 0.12) << alpha;
  }
}

TEST(Partition, OneKeyGivesTrainingAndTestSetsTheSameSkew) {
  const DatasetIndex dataset = cohort({500, 1000});
  const Holdout sides = split_off_test(dataset, 0.2, {3});
  const PartitionOptions options{PartitionKind::dirichlet, 5, 0.5, 0};
  const auto train = partition(dataset, sides.kept, options, {4});
  const auto test = partition(dataset, sides.held_out, options, {4});
  for (int client = 0; client < 5; ++client) {
    for (int label = 0; label < 2; ++label) {
      EXPECT_NEAR(class_counts(dataset, train[client])[label] / 4.0,
                  class_counts(dataset, test[client])[label], 1.25);
    }
  }
}

TEST(Partition, BySourceGivesEachSourceItsOwnClient) {
  DatasetIndex dataset = cohort({2, 2});
  PartitionOptions options{.kind = parse_partition_kind("by_source"), .clients = 2};
  EXPECT_THROW(partition(dataset, everything(dataset), options, {}), InputError);
  for (Sample& sample : dataset.samples) sample.source = sample.group == 2 ? "east" : "west";
  EXPECT_THAT(partition(dataset, everything(dataset), options, {}),
              ElementsAre(ElementsAre(2), ElementsAre(0, 1, 3)));
  EXPECT_THROW(partition(dataset, SampleIndices{0, 1}, options, {}), InputError);
  options.clients = 3;
  EXPECT_THROW(partition(dataset, everything(dataset), options, {}), InputError);
}

TEST(Partition, RefusesWhatCannotBeDone) {
  const DatasetIndex dataset = cohort({2, 2});
  for (const PartitionOptions& options :
       {PartitionOptions{.clients = 5}, {.clients = 0}, {PartitionKind::dirichlet, 2, 0.0}}) {
    EXPECT_THROW(partition(dataset, everything(dataset), options, {}), InputError);
  }
  EXPECT_THROW(parse_partition_kind("random"), InputError);
  EXPECT_THROW(hold_out(dataset, everything(dataset), 1, {}), InputError);
  EXPECT_THROW(split_off_test(dataset, 0, {}), InputError);
}

TEST(HoldOut, TakesItsShareOfEachClassOfEachSource) {
  DatasetIndex dataset = cohort({200, 600});
  for (Sample& sample : dataset.samples) sample.source = sample.group % 10 == 0 ? "a" : "b";
  SampleIndices held = hold_out(dataset, everything(dataset), 0.15, {5}).held_out;
  EXPECT_THAT(class_counts(dataset, held), ElementsAre(30, 90));
  std::erase_if(held, [&](int index) { return dataset.samples[index].source == "b"; });
  EXPECT_THAT(class_counts(dataset, held), ElementsAre(3, 9));
}

TEST(HoldOut, KeepsPatientsOnOneSideAndEveryClassOnBoth) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const DatasetIndex dataset = cohort({5, 80}, 4, {seed});
    const double fraction = 0.02 + 0.024 * seed;
    const Holdout sides = hold_out(dataset, everything(dataset), fraction, {seed});
    expect_whole_groups_placed_once(dataset, {sides.kept, sides.held_out});
    EXPECT_THAT(class_counts(dataset, sides.kept), testing::Each(testing::Gt(0)));
    EXPECT_THAT(class_counts(dataset, sides.held_out), testing::Each(testing::Gt(0)));
    EXPECT_NEAR(class_counts(dataset, sides.held_out)[1], fraction * 80, 4);
  }
  const DatasetIndex pair = cohort({1, 1});
  EXPECT_EQ(hold_out(pair, everything(pair), 0.15, {}).held_out.size(), 1);
}

TEST(HoldOut, TheDatasOwnTestSplitIsUsedAndTheRestPooled) {
  DatasetIndex dataset = cohort({2, 2});
  dataset.samples[0].split = Split::val;
  dataset.samples[1].split = Split::test;
  dataset.samples[2].split = Split::train;
  const Holdout sides = split_off_test(dataset, 0.5, {});
  EXPECT_THAT(sides.kept, ElementsAre(0, 2, 3));
  EXPECT_THAT(sides.held_out, ElementsAre(1));
}

TEST(CapSamples, MeetsEveryLimitInProportion) {
  const DatasetIndex dataset = cohort({30, 1, 0, 90});
  const SampleIndices all = everything(dataset);
  EXPECT_EQ(cap_samples(dataset, all, 0, {}), all);
  EXPECT_THAT(class_counts(dataset, cap_samples(dataset, all, 41, {})), ElementsAre(10, 1, 0, 30));
  EXPECT_THAT(class_counts(dataset, cap_samples(dataset, all, 3, {})), ElementsAre(1, 1, 0, 1));
  for (int limit = 1; limit < 125; ++limit) {
    EXPECT_EQ(cap_samples(dataset, all, limit, {}).size(), std::min(limit, 121));
  }
}

TEST(Partition, LabelsGivesEachClientSoManyAndSplitsEachClassEvenly) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const RandomKey key{seed};
    const int classes = 2 + static_cast<int>(key.below(9, 0));
    const PartitionOptions options{
        .kind = PartitionKind::labels,
        .clients = 1 + static_cast<int>(key.below(12, 1)),
        .labels_per_client = 1 + static_cast<int>(key.below(classes, 2))};
    const DatasetIndex dataset = cohort(std::vector(classes, 25));
    if (options.clients * options.labels_per_client < classes) {
      EXPECT_THROW(partition(dataset, everything(dataset), options, key), InputError);
      continue;
    }
    const auto clients = partition(dataset, everything(dataset), options, key);
    expect_whole_groups_placed_once(dataset, clients);
    std::vector<std::vector<int>> held(classes);
    for (int client = 0; client < options.clients; ++client) {
      const std::vector<int> counts = class_counts(dataset, clients[client]);
      EXPECT_EQ(classes - std::ranges::count(counts, 0), options.labels_per_client);
      EXPECT_GT(counts[client % classes], 0);
      for (int label = 0; label < classes; ++label) {
        if (counts[label] > 0) held[label].push_back(counts[label]);
      }
    }
    for (const auto& shares : held)
      EXPECT_LE(std::ranges::max(shares) - std::ranges::min(shares), 1);
  }
}

TEST(Partition, QuantitySkewsSizesAndNotClasses) {
  const DatasetIndex dataset = cohort({600, 200});
  double squares = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const auto clients =
        partition(dataset, everything(dataset), {PartitionKind::quantity, 4, 0.5, 0}, {seed});
    expect_whole_groups_placed_once(dataset, clients);
    for (const SampleIndices& client : clients) {
      const std::vector<int> counts = class_counts(dataset, client);
      EXPECT_NEAR(counts[0], 3 * counts[1], 4);
      squares += std::pow(static_cast<double>(client.size()) / 800 - 0.25, 2) / 400;
    }
  }
  EXPECT_NEAR(squares, 0.25 * 0.75 / (4 * 0.5 + 1), 0.012);
}

TEST(Partition, ACappedClientGetsNoLaterClass) {
  const DatasetIndex dataset = cohort({100, 100, 100, 100, 100, 0});
  for (const bool capped : {false, true}) {
    int given_when_full = 0;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      const PartitionOptions options{.kind = PartitionKind::dirichlet,
                                     .clients = 5,
                                     .alpha = 0.3,
                                     .min_samples = 0,
                                     .capped = capped};
      const auto clients = partition(dataset, everything(dataset), options, {seed});
      expect_whole_groups_placed_once(dataset, clients);
      for (const SampleIndices& client : clients) {
        for (int had = 0; const int count : class_counts(dataset, client)) {
          given_when_full += had >= 100 ? count : 0;
          had += count;
        }
      }
    }
    EXPECT_EQ(given_when_full == 0, capped);
  }
}

TEST(DivideLike, SharesEachClassAsTheClientsDo) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const int largest_group = seed % 2 == 0 ? 1 : 4;
    const DatasetIndex dataset = cohort({120, 60, 90}, largest_group, {seed});
    SampleIndices trained = everything(dataset);
    trained.resize(180);
    const auto clients = partition(dataset, trained, {PartitionKind::dirichlet, 6, 0.2, 0}, {seed});
    const auto others = divide_like(dataset, everything(dataset), clients, {seed + 1});
    expect_whole_groups_placed_once(dataset, others);
    for (std::size_t client = 0; client < clients.size(); ++client) {
      const std::vector<int> own = class_counts(dataset, clients[client]);
      const std::vector<int> got = class_counts(dataset, others[client]);
      for (const int label : {0, 1}) {
        EXPECT_NEAR(got[label], own[label], own[label] == 0 ? 0 : largest_group);
      }
      EXPECT_NEAR(got[2], (own[0] + own[1]) / 2.0, largest_group);
    }
  }
}

/// a.png to f.png. The first two are patient 7's, and the last is the test split.
DatasetIndex six_images() {
  DatasetIndex dataset = cohort({3, 3});
  for (char letter = 'a'; Sample & sample : dataset.samples) {
    sample.patient = letter < 'c' ? "7" : std::string{'p', letter};
    sample.name = letter++ + std::string(".png");
  }
  dataset.samples.back().split = Split::test;
  return dataset;
}

TEST(PartitionFile, TakesNamesNumbersOrPatientsAndCountsWhatIsNotListed) {
  const DatasetIndex dataset = six_images();
  for (const char* text : {
           "sample,client\na.png,10\nb.png,10\nc.png,9\ne.png,north\nf.png,south\n",
           "Our split\n\nHospital;Note;Row\n10;x;0\n10.0;;1\n9;;2\nnorth;y;4\n",
           "which\twhere\n4\tnorth\n2\t9\n0\t10\n1\t10\n",
           "Patient ID,client\n007,10\nPC,9\npe,north\n",
       }) {
    ReadingNotes notes;
    const PartitionOptions options = parse_partition_file(text, dataset, notes);
    EXPECT_THAT(options.client_names, ElementsAre("9", "10", "north")) << text;
    EXPECT_THAT(partition(dataset, everything(dataset), options, {}),
                ElementsAre(ElementsAre(2), ElementsAre(0, 1), ElementsAre(4)));
    EXPECT_THAT(notes.sentences, Contains(HasSubstr("trains on them: 1 images")));
  }
}

TEST(PartitionFile, RefusalsNameTheLine) {
  for (const auto& [text, problem] : std::map<std::string, std::string>{
           {"sample,client\n2,a\n6,b\n", "line 3, column 1 (sample): \"6\" is not in the data"},
           {"sample,client\nc.png,a\nc.png,a\n", "\"c.png\" is on line 2 too"},
           {"sample,client\n0,a\n1,b\n", "another client on line 2"},
           {"sample,client\n2,a\n3,\n", "\"3\" has no client"},
           {"sample,client\nf.png,a\n", "only images of the test split"},
           {"x,y,z\n0,a,b\n", "needs the columns"},
           {"0,1\n2,1\n", "put a header"}}) {
    ReadingNotes notes;
    const std::string& file = text;
    EXPECT_THAT(refusal_of([&] { parse_partition_file(file, six_images(), notes); }),
                HasSubstr(problem));
  }
}

}  // namespace
}  // namespace fedbench
