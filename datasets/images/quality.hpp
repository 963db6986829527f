// Grades each image Good, Usable or Reject: as its manifest says, or else from its pixels.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "datasets/dataset_index.hpp"

namespace fedbench {

enum class Quality : std::uint8_t { good, usable, reject };
inline constexpr std::array kQualities{Quality::good, Quality::usable, Quality::reject};
/// "Good", "Usable" or "Reject".
std::string_view name_of(Quality quality);

/// The fractions of a set of images that are Good and Reject. The rest are Usable.
struct QualityMix {
  double good = 1.0 / 3;
  double reject = 1.0 / 3;
};

enum class QualityOrigin : std::uint8_t { estimator, stated_score, stated_grade };

struct ImageQuality {
  QualityOrigin origin = QualityOrigin::estimator;
  double score = 0;  ///< Higher is better. A stated grade has none.
  Quality grade = Quality::good;
};

/// For each sample, its stated grade, or else its stated score, or else the origin `estimator` and
/// a score that is yet to be set. Throws InputError for a cell that is no grade or no number.
std::vector<ImageQuality> stated_qualities(const DatasetIndex& dataset);

/// The product of measures of focus, exposure and contrast inside the camera's field, for each
/// sample. Only the order of these scores means anything. Throws InputError for an unreadable
/// image.
std::vector<double> estimate_qualities(const DatasetIndex& dataset,
                                       std::span<const std::int32_t> indices);

/// Grades by quantile, so that the grades come in about that mix. Stated scores and estimated ones
/// are ranked separately. Equal scores get one grade, the higher.
void grade_scores(std::span<ImageQuality> qualities, const QualityMix& mix);

}  // namespace fedbench
