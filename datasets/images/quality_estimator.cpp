// Implements estimate_qualities of quality.hpp. It uses the green channel, where a retina's vessels
// show best, and only exactly rounded arithmetic, so that every machine gives the same grades.
#include <algorithm>
#include <cmath>

#include "datasets/images/images.hpp"
#include "datasets/images/quality.hpp"

namespace fedbench {
namespace {

constexpr int kJudgedSide = 128;
constexpr int kJudgedArea = kJudgedSide * kJudgedSide;
/// A pixel with no channel above this level is part of the black surround of the camera's field.
constexpr int kSurroundLevel = 12;
/// Pixels this near the surround are left out, since its edge is sharp in the worst of photographs.
constexpr int kFieldMargin = 4;

/// A summed-area table.
class BoxSums {
 public:
  explicit BoxSums(const auto& value_at) : sums_(kStride * kStride) {
    for (int y = 0; y < kJudgedSide; ++y) {
      int row_sum = 0;
      for (int x = 0; x < kJudgedSide; ++x) {
        row_sum += value_at(y * kJudgedSide + x);
        sums_[(y + 1) * kStride + x + 1] = sums_[y * kStride + x + 1] + row_sum;
      }
    }
  }

  /// The mean over [x - radius, x + radius] by [y - radius, y + radius].
  [[nodiscard]] double mean(int x, int y, int radius) const {
    const int side = 2 * radius + 1;
    const int* top = &sums_[(y - radius) * kStride + x - radius];
    const int* bottom = top + side * kStride;
    return static_cast<double>(bottom[side] - bottom[0] - top[side] + top[0]) / (side * side);
  }

 private:
  static constexpr int kStride = kJudgedSide + 1;
  std::vector<int> sums_;
};

/// Reorders `values`.
double quantile_of(std::vector<double>& values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

double estimate_quality(std::span<const std::uint8_t> pixels, int channels) {
  const BoxSums green([&](int at) { return pixels[at * channels + channels / 2]; });
  const BoxSums surround([&](int at) {
    return std::ranges::max(pixels.subspan(at * channels, channels)) <= kSurroundLevel ? 1 : 0;
  });
  std::vector<double> levels;
  std::vector<double> fine_detail;
  std::vector<double> local_contrast;
  for (int y = kFieldMargin; y < kJudgedSide - kFieldMargin; ++y) {
    for (int x = kFieldMargin; x < kJudgedSide - kFieldMargin; ++x) {
      if (surround.mean(x, y, kFieldMargin) > 0) continue;
      const double near = green.mean(x, y, 1);
      const double far = green.mean(x, y, 3);
      levels.push_back(green.mean(x, y, 0));
      fine_detail.push_back(std::abs(levels.back() - near));
      // The offset keeps the noise of a dark region from counting as contrast.
      local_contrast.push_back(std::abs(near - far) / (far + 8));
    }
  }
  if (levels.empty()) return 0;

  const auto unclipped = [](double level) { return level >= 20 && level <= 235; };
  const double well_lit = static_cast<double>(std::ranges::count_if(levels, unclipped)) /
                          static_cast<double>(levels.size());
  const double darkest = quantile_of(levels, 0.05);
  const double evenness = darkest / std::max(quantile_of(levels, 0.95), 1.0);
  const double focus = quantile_of(fine_detail, 0.9);
  const double exposure = well_lit * std::sqrt(evenness);
  const double contrast = std::sqrt(quantile_of(local_contrast, 0.9));
  return focus * exposure * contrast;
}

}  // namespace

std::vector<double> estimate_qualities(const DatasetIndex& dataset,
                                       std::span<const std::int32_t> indices) {
  // Decoding in chunks bounds the memory that the images take.
  constexpr std::size_t kAtOnce = 64;
  const std::size_t image_bytes = kJudgedArea * dataset.channels;
  std::vector<double> scores;
  while (scores.size() < indices.size()) {
    const auto rest = indices.subspan(scores.size());
    const Images images =
        decode_images(dataset, rest.first(std::min(kAtOnce, rest.size())), kJudgedSide);
    for (std::size_t first = 0; first < images.pixels.size(); first += image_bytes) {
      scores.push_back(
          estimate_quality(std::span(images.pixels).subspan(first, image_bytes), images.channels));
    }
  }
  return scores;
}

}  // namespace fedbench
