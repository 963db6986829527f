// A convolution and its input gradient are both correlations, run directly or by Winograd's method.
#pragma once

#include <vector>

#include "kernels/cpu/convolution/convolution.hpp"

namespace fedbench::cpu {

/// The im2col matrix of a source, which is never stored whole. It has a row for each pixel of the
/// output grid, and a column for each tap (position in the window) and channel.
struct Patches {
  Source source;
  Shape input;
  Window window;  ///< Its padding is that of the top and the left, and may be negative.
  Shape grid;     ///< The output's shape.

  [[nodiscard]] int depth() const { return window.height * window.width * input.channels; }
};

/// The weights as a matrix with a row for each column of the patches.
struct Filters {
  const float* weights;  ///< [filters, taps, channels] of the convolution.
  int taps;
  /// For an input gradient, whose source has a channel for each filter, this maps each tap of the
  /// patches to a tap of the weights. It is empty in the forward pass.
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

/// The direct method is one matrix product, whose operands are gathered in cache-sized blocks.
void run_direct(const Correlation& work);
void run_direct(const FilterGradient& work);
/// Whether the direct method takes one level of Strassen's: seven products of halves, for eight.
/// It pairs channels, so a channel of zeros gets its partner's rounding error as a weight gradient.
bool strassen_pays(const Correlation& work);
bool strassen_pays(const FilterGradient& work);

/// Winograd's F(4x4, 3x3): 36 products, with a quarter of the multiplications.
void run_winograd(const Correlation& work);
void run_winograd(const FilterGradient& work);
/// Whether Winograd's method applies, and saves more than its transforms cost.
bool winograd_pays(const Patches& patches);

}  // namespace fedbench::cpu
