#include "datasets/images/quality.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "core/error.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

Quality stated_grade(const DatasetIndex& dataset, std::int32_t index) {
  const std::string& cell = dataset.samples[index].quality;
  const std::string word = lower_case(cell);
  if (word == "good") return Quality::good;
  if (is_one_of(word, {"usable", "useable"})) return Quality::usable;
  if (is_one_of(word, {"reject", "rejected"})) return Quality::reject;
  // Some data sets number their grades from the best, and others from the worst.
  throw InputError(
      "the manifest gives {} the quality \"{}\", not Good, Usable or Reject; numbers, of which the "
      "higher is the better, go in a column named quality_score. To do without them: --set "
      "quality.from=estimator",
      dataset.samples[index].name, cell);
}

double stated_score(const DatasetIndex& dataset, std::int32_t index) {
  const std::string& cell = dataset.samples[index].quality_score;
  const char mark = cell.find(',') == std::string::npos ? '.' : ',';
  if (const std::optional<double> score = parse_number(cell, mark)) return *score;
  throw InputError("the manifest gives {} the quality_score \"{}\", which is no number",
                   dataset.samples[index].name, cell);
}

/// Refuses a score such as "1,234" beside "987", which may be 1234 or 1.234. A comma that cannot
/// group thousands settles it; and if every score has a comma, their order is the same either way.
void refuse_doubtful_commas(const DatasetIndex& dataset) {
  const Sample* doubtful = nullptr;
  bool any_without = false;
  for (const Sample& sample : dataset.samples) {
    const std::size_t comma = sample.quality_score.find(',');
    if (comma == std::string::npos) {
      any_without |= !sample.quality_score.empty();
    } else if (may_be_thousands(sample.quality_score, comma)) {
      doubtful = &sample;
    } else {
      return;
    }
  }
  if (doubtful == nullptr || !any_without) return;
  throw InputError(
      "the manifest gives {} the quality_score \"{}\", whose comma may be a decimal mark or group "
      "thousands: use a decimal point, and no grouping",
      doubtful->name, doubtful->quality_score);
}

}  // namespace

std::string_view name_of(Quality quality) {
  constexpr std::array kNames{"Good", "Usable", "Reject"};
  return kNames.at(static_cast<std::size_t>(quality));
}

std::vector<ImageQuality> stated_qualities(const DatasetIndex& dataset) {
  refuse_doubtful_commas(dataset);
  std::vector<ImageQuality> qualities(dataset.samples.size());
  for (std::int32_t index = 0; index < std::ssize(qualities); ++index) {
    if (!dataset.samples[index].quality.empty()) {
      qualities[index] = {.origin = QualityOrigin::stated_grade,
                          .grade = stated_grade(dataset, index)};
    } else if (!dataset.samples[index].quality_score.empty()) {
      qualities[index] = {.origin = QualityOrigin::stated_score,
                          .score = stated_score(dataset, index)};
    }
  }
  return qualities;
}

void grade_scores(std::span<ImageQuality> qualities, const QualityMix& mix) {
  for (const QualityOrigin origin : {QualityOrigin::estimator, QualityOrigin::stated_score}) {
    std::vector<double> scores;
    for (const ImageQuality& quality : qualities) {
      if (quality.origin == origin) scores.push_back(quality.score);
    }
    const auto count = static_cast<double>(scores.size());
    std::ranges::sort(scores);
    scores.push_back(std::numeric_limits<double>::infinity());
    const double least_usable = scores.at(std::lround(mix.reject * count));
    const double least_good = scores.at(std::lround((1 - mix.good) * count));
    for (ImageQuality& quality : qualities) {
      if (quality.origin != origin) continue;
      quality.grade = quality.score >= least_usable ? Quality::usable : Quality::reject;
      if (quality.score >= least_good) quality.grade = Quality::good;
    }
  }
}

}  // namespace fedbench
