// A separable triangle filter, widened when shrinking so that every input pixel counts. It rounds
// where Pillow rounds: the weights to 22 bits, and the pixels after each pass.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "datasets/images/formats/raster.hpp"

namespace fedbench {
namespace {

constexpr int weight_bits = 22;
constexpr std::int32_t weight_half = 1 << (weight_bits - 1);

/// The input positions that make one output position.
struct FilterTaps {
  int first = 0;
  std::vector<std::int32_t> weights;
};

FilterTaps filter_taps(int position, int inputs, int outputs) {
  const double scale = static_cast<double>(inputs) / outputs;
  const double radius = std::max(scale, 1.0);
  const double centre = (position + 0.5) * scale;
  const auto nearest = [](double value) { return static_cast<int>(std::floor(value + 0.5)); };
  FilterTaps taps{.first = std::max(nearest(centre - radius), 0)};
  std::vector<double> heights;
  for (int at = taps.first; at < std::min(nearest(centre + radius), inputs); ++at) {
    heights.push_back(std::max(0.0, 1 - std::abs((at - centre + 0.5) * (1 / radius))));
  }
  const double total = std::accumulate(heights.begin(), heights.end(), 0.0);
  for (const double height : heights) {
    taps.weights.push_back(nearest(height / total * (1 << weight_bits)));
  }
  return taps;
}

/// Resamples the middle axis of [outer, inputs, inner] to [outer, outputs, inner].
void resample_axis(const std::uint8_t* input, std::uint8_t* output, std::size_t outer, int inputs,
                   int outputs, std::size_t inner) {
  std::vector<FilterTaps> filter(outputs);
  for (int at = 0; at < outputs; ++at) filter[at] = filter_taps(at, inputs, outputs);
  for (std::size_t slice = 0; slice < outer; ++slice) {
    for (const FilterTaps& taps : filter) {
      const std::uint8_t* window = input + (slice * inputs + taps.first) * inner;
      for (std::size_t lane = 0; lane < inner; ++lane) {
        std::int32_t sum = weight_half;
        for (std::size_t tap = 0; tap < taps.weights.size(); ++tap) {
          sum += window[tap * inner + lane] * taps.weights[tap];
        }
        *output++ = std::min(sum >> weight_bits, 255);
      }
    }
  }
}

}  // namespace

Raster resize_square(Raster raster, int size) {
  if (raster.width == size && raster.height == size) return raster;
  Raster narrowed = Raster::blank(raster.height, size, raster.channels);
  resample_axis(raster.pixels.data(), narrowed.pixels.data(), raster.height, raster.width, size,
                raster.channels);
  Raster square = Raster::blank(size, size, raster.channels);
  resample_axis(narrowed.pixels.data(), square.pixels.data(), 1, raster.height, size,
                square.row_bytes());
  return square;
}

}  // namespace fedbench
