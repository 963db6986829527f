// The one problem that a convolution and its input gradient both come down to, and its two methods.
#pragma once

#include <vector>

#include "kernels/cpu/convolution/convolution.hpp"

namespace fedbench::cpu {

/// A window that slides over a source. As a matrix, it has a row for each pixel of the grid and a
/// column for each tap and channel.
struct Patches {
  Source source;
  Shape input;
  Window window;  ///< Its padding is that of the top and the left, and may be negative.
  Shape grid;     ///< Its channels are the results'.

  [[nodiscard]] int depth() const { return window.height * window.width * input.channels; }
};

/// The weights as a matrix with a row for each column of the patches.
struct Filters {
  const float* weights;  ///< [filters, taps, channels] of the convolution.
  int taps;
  /// For an input gradient, whose source has a channel for each filter: the convolution's tap for
  /// each of the patches'. It is empty in the forward direction.
  std::vector<int> backward_taps;
};

/// Pixel (y, x) of the grid is pixel (top + step * y, left + step * x) of the target.
struct Placement {
  Shape whole;
  int step = 1;
  int top = 0;
  int left = 0;
};

/// target = patches times filters.
struct Correlation {
  Patches patches;
  Filters filters;
  Target target;
  Placement placement;
};

/// dweights [grid.channels, depth] = dy [grid's pixels, grid.channels], transposed, times patches.
struct FilterGradient {
  Patches patches;
  const float* dy;
  float* dweights;
};

/// One matrix product, whose operands are gathered a cache's worth at a time.
void run_direct(const Correlation& work);
void run_direct(const FilterGradient& work);

/// Winograd's F(4x4, 3x3): 36 products, with a quarter of the multiplications.
void run_winograd(const Correlation& work);
void run_winograd(const FilterGradient& work);
/// Whether it applies, and saves more than its transforms cost.
bool winograd_pays(const Patches& patches);

}  // namespace fedbench::cpu
