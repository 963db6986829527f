#include "datasets/images/quality.hpp"

#include <gmock/gmock.h>

#include <map>
#include <numeric>

#include "core/error.hpp"
#include "datasets/images/images.hpp"

namespace fedbench {
namespace {

std::string grade_initials(const std::vector<ImageQuality>& qualities) {
  std::string initials;
  for (const ImageQuality& quality : qualities) initials += name_of(quality.grade).front();
  return initials;
}

TEST(Quality, StatedScoresAndEstimatesAreEachGradedAtTheirOwnTerciles) {
  const DatasetIndex dataset{.samples = {{.quality = "Reject", .quality_score = "9"},
                                         {.quality_score = "7,5"},
                                         {.quality_score = "-1"},
                                         {.quality_score = "7.25"},
                                         {},
                                         {},
                                         {}}};
  std::vector<ImageQuality> qualities = stated_qualities(dataset);
  qualities[4].score = 300;
  qualities[5].score = 100;
  qualities[6].score = 200;
  grade_scores(qualities, {});
  EXPECT_EQ(grade_initials(qualities), "RGRUGRU");
  grade_scores(qualities, {.good = 0, .reject = 0});
  EXPECT_EQ(grade_initials(qualities), "RUUUUUU");
}

TEST(Quality, EqualScoresAreNotRejected) {
  std::vector<ImageQuality> qualities(5);
  grade_scores(qualities, {});
  EXPECT_EQ(grade_initials(qualities), "GGGGG");
}

TEST(Quality, RefusesWhatItWouldHaveToGuess) {
  for (const Sample& sample : {Sample{.name = "a.png", .quality = "0"},
                               Sample{.name = "a.png", .quality_score = "high"}}) {
    EXPECT_THAT([&] { (void)stated_qualities({.samples = {sample}}); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr("a.png")));
  }
}

TEST(Quality, ACommaThatMayGroupThousandsNeedsAnotherThatCannot) {
  DatasetIndex dataset{.samples = {{.quality_score = "1,234"}, {.quality_score = "987"}}};
  EXPECT_THAT([&] { (void)stated_qualities(dataset); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("\"1,234\"")));
  dataset.samples.push_back({.quality_score = "2,5"});
  EXPECT_EQ(stated_qualities(dataset).front().score, 1.234);
}

TEST(Quality, TheEstimatorRecoversTheSyntheticBlur) {
  const DatasetIndex dataset = fundus_dataset(120);
  SampleIndices all(dataset.samples.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<ImageQuality> estimated;
  for (const double score : estimate_qualities(dataset, all)) estimated.push_back({.score = score});
  grade_scores(estimated, {});
  const std::vector<ImageQuality> drawn = stated_qualities(dataset);
  EXPECT_GE(
      std::ranges::count_if(all, [&](int at) { return drawn[at].grade == estimated[at].grade; }),
      108);
}

TEST(SyntheticFundus, TheCupShowsTheClassAndTheColourShowsTheSource) {
  constexpr int side = 32;
  const DatasetIndex dataset = fundus_dataset(120);
  EXPECT_THAT(dataset.sources(),
              testing::ElementsAre("clinic_a", "clinic_b", "clinic_c", "screening"));
  std::array<int, 2> cup_pixels{};
  std::map<std::string, std::array<double, 3>> colours;
  for (std::int32_t at = 0; at < 120; ++at) {
    const Images image = decode_images(dataset, std::span(&at, 1), side);
    for (std::size_t byte = 0; byte < image.pixels.size(); ++byte) {
      colours[dataset.samples[at].source][byte % 3] += image.pixels[byte];
      if (byte % 3 == 1 && image.pixels[byte] > 160) ++cup_pixels.at(image.labels[0]);
    }
  }
  EXPECT_GT(cup_pixels[1], 2 * cup_pixels[0]);
  const auto blueness = [&](const char* source) { return colours[source][2] / colours[source][0]; };
  EXPECT_GT(blueness("clinic_b"), 1.4 * blueness("clinic_a"));
}

}  // namespace
}  // namespace fedbench
