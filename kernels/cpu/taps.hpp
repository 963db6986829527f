// Lists the pixels that a sliding window connects to one pixel, once for all of its channels.
#pragma once

#include <span>
#include <vector>

#include "kernels/formulas.hpp"

namespace fedbench::cpu {

struct Tap {
  int place;  ///< The index in the window: y * window.width + x.
  int row;
  const float* values;
};

enum class Direction : bool { forward, backward };

/// Calls body(row, taps) for each pixel of the output, with the input pixels of `source` that it
/// reads; or, backward, for each pixel of the input, with the output pixels that read it.
template <Direction direction, class Body>
inline void for_each_pixel(const Window& window, const Shape& input, const View& source,
                           Body body) {
  const Shape output = window.output(input, input.channels);
  const Shape& walked = direction == Direction::forward ? output : input;
  std::vector<Tap> taps(static_cast<std::size_t>(window.height) * window.width);
  int row = 0;
  for (int image = 0; image < walked.batch; ++image) {
    for (int y = 0; y < walked.height; ++y) {
      for (int x = 0; x < walked.width; ++x, ++row) {
        std::size_t count = 0;
        const auto note = [&](int place, int other) {
          taps[count++] = {place, other, source.row<float>(other)};
        };
        if constexpr (direction == Direction::forward) {
          for_each_input(window, input, {image, y, x}, note);
        } else {
          for_each_output(window, output, {image, y, x}, note);
        }
        body(row, std::span<const Tap>(taps.data(), count));
      }
    }
  }
}

}  // namespace fedbench::cpu
