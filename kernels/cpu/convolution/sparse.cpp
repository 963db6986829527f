// Each non-zero value of dy is multiplied by nine vectors, one for each tap. The nine sums stay in
// registers: a filter's for the weight gradient, and a window's for the input gradient.
#include "kernels/cpu/convolution/sparse.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "kernels/cpu/fixed_dispatch.hpp"
#include "kernels/cpu/pages.hpp"
#include "kernels/formulas.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/sparse.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution/operands-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int kTaps = 9;
/// A bit for each of a block of filters.
using FilterSet = std::uint64_t;
constexpr int kSetFilters = 64;
/// A tile is sized so that one vector of channels of its input, with its border, stays in L1.
constexpr int kTileWidth = 30;
constexpr int kTileHeight = 10;
constexpr int kTilePitch = (kTileWidth + 2) * kLanes;
/// This many pixels of dy stay in L2 while each vector of channels passes over them.
constexpr int kBandPixels = 1024;

HWY_INLINE FilterSet not_zero(const float* values, int count) {
  FilterSet set = 0;
  for (int f = 0; f < count; f += kLanes) {
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(kFloats, hn::Not(hn::Eq(load(values + f), hn::Zero(kFloats))), bits.data());
    // A read of all eight bytes would wait until the narrower store has reached the cache.
    for (int byte = 0; byte * 8 < kLanes; ++byte) set |= FilterSet{bits[byte]} << (f + 8 * byte);
  }
  return set;
}

/// sums[row][column] += factor * the vector at values + row * pitch + column * kLanes
HWY_INLINE void add_window(float factor, const float* values, Index pitch, Vector (&sums)[3][3]) {
  const Vector spread_factor = spread(factor);
  HWY_UNROLL(9)
  for (int tap = 0; tap < kTaps; ++tap) {
    Vector& sum = sums[tap / 3][tap % 3];
    sum = hn::MulAdd(spread_factor, load(values + tap / 3 * pitch + tap % 3 * kLanes), sum);
  }
}

/// A row of dy, for one block of filters.
struct GradientRow {
  const float* values;
  const FilterSet* sets;
  int width;
  Index filters;
};

/// Adds a row of dy's contribution to one vector of channels in three rows of dx (null if outside
/// the image). The window slides along the row, and stores each column of sums as it leaves.
HWY_NOINLINE void scatter_row(GradientRow dy, const float* weights, std::array<float*, 3> dx,
                              const ConvolutionShape& shape) {
  const int pad = shape.window.pad_width;
  const int end = shape.input.width + pad;
  const Index channels = shape.input.channels;
  Vector sums[3][3];
  HWY_UNROLL(9)
  for (int tap = 0; tap < kTaps; ++tap) sums[tap / 3][tap % 3] = hn::Zero(kFloats);
  for (int x = 0; x < end; ++x) {
    for (FilterSet set = x < dy.width ? dy.sets[x] : 0; set != 0; set &= set - 1) {
      const Index f = std::countr_zero(set);
      add_window(dy.values[x * dy.filters + f], weights + f * kTaps * kLanes, 3 * kLanes, sums);
    }
    HWY_UNROLL(3)
    for (int row = 0; row < 3; ++row) {
      if (x >= pad && dx[row] != nullptr) {
        add_to(kFloats, dx[row] + (x - pad) * channels, sums[row][0]);
      }
      sums[row][0] = sums[row][1];
      sums[row][1] = sums[row][2];
      sums[row][2] = hn::Zero(kFloats);
    }
  }
}

void SparseInputGradient(const op::ConvolutionInputGradient& op) {
  const Shape& input = op.shape.input;
  const Shape output = op.shape.output();
  const Index channels = input.channels;
  const Index filters = output.channels;
  float* const weights = thread_scratch(op.shape.weight_count());  // [vectors, filters, taps]
  for (Index tap = 0; tap < filters * kTaps; ++tap) {
    for (Index c = 0; c < channels; c += kLanes) {
      store(load(static_cast<const float*>(op.weights) + tap * channels + c),
            weights + c * filters * kTaps + tap * kLanes);
    }
  }
  const int band_rows = std::max(kBandPixels / output.width, 1);
  std::vector<FilterSet> sets(Index{band_rows} * output.width);
  const Index line = input.width * channels;

  for (int image = 0; image < input.batch; ++image) {
    float* const dx = static_cast<float*>(op.dx) + Index{image} * input.height * line;
    const auto dx_row = [&](int y, Index c) -> float* {
      y -= op.shape.window.pad_height;
      return y < 0 || y >= input.height ? nullptr : dx + y * line + c;
    };
    int cleared = op.accumulate ? input.height : 0;
    for_blocks(output.height, band_rows, [&](Range rows) HWY_ATTR {
      for (; cleared < std::min(rows.end() + 2, input.height); ++cleared) {
        std::fill_n(dx + cleared * line, line, 0.0F);
      }
      for_blocks(output.channels, kSetFilters, [&](Range block) HWY_ATTR {
        const float* dy = static_cast<const float*>(op.dy) +
                          row_at(output, image, rows.first, 0) * filters + block.first;
        for (int pixel = 0; pixel < rows.count * output.width; ++pixel) {
          sets[pixel] = not_zero(dy + pixel * filters, block.count);
        }
        for (Index c = 0; c < channels; c += kLanes) {
          for (int y = rows.first; y < rows.end(); ++y) {
            const Index pixel = Index{y - rows.first} * output.width;
            scatter_row({dy + pixel * filters, &sets[pixel], output.width, filters},
                        weights + (c * filters + Index{block.first} * kLanes) * kTaps,
                        {dx_row(y, c), dx_row(y + 1, c), dx_row(y + 2, c)}, op.shape);
          }
        }
      });
    });
  }
}

/// A rectangle of dy, as a list for each filter of the values that are not zero.
class GradientTile {
 public:
  explicit GradientTile(const op::ConvolutionWeightGradient& op)
      : op_(op),
        output_(op.shape.output()),
        terms_(Index{op.shape.filters} * kRoom),
        ends_(op.shape.filters) {}

  void add_gradient(int image, Range rows, Range columns) {
    list(image, rows, columns);
    for (int c = 0; c < op_.shape.input.channels; c += kLanes) {
      copy_input(image, rows, columns, c);
      for (int f = 0; f < op_.shape.filters; ++f) add_filter(f, c);
    }
  }

 private:
  struct Term {
    int offset;  ///< Where its window starts in `input_`.
    float gradient;
  };
  static constexpr Index kRoom = Index{kTileWidth} * kTileHeight;

  void list(int image, Range rows, Range columns) {
    const int filters = op_.shape.filters;
    Term** const ends = ends_.data();
    for (int f = 0; f < filters; ++f) ends[f] = &terms_[f * kRoom];
    for (int y = 0; y < rows.count; ++y) {
      const float* dy = static_cast<const float*>(op_.dy) +
                        Index{row_at(output_, image, rows.first + y, columns.first)} * filters;
      for (int x = 0; x < columns.count; ++x, dy += filters) {
        for (int first = 0; first < filters; first += kSetFilters) {
          FilterSet set = not_zero(dy + first, std::min(kSetFilters, filters - first));
          for (; set != 0; set &= set - 1) {
            const int f = first + std::countr_zero(set);
            *ends[f]++ = {y * kTilePitch + x * kLanes, dy[f]};
          }
        }
      }
    }
  }

  void copy_input(int image, Range rows, Range columns, int c) {
    const Shape input = op_.shape.input;
    const float* const source = static_cast<const float*>(op_.x) + c;
    const int left = columns.first - op_.shape.window.pad_width;
    for (int row = 0; row < rows.count + 2; ++row) {
      const int y = rows.first + row - op_.shape.window.pad_height;
      for (int x = left; x < left + columns.count + 2; ++x) {
        const bool inside = y >= 0 && y < input.height && x >= 0 && x < input.width;
        store(inside ? load(source + Index{row_at(input, image, y, x)} * input.channels)
                     : hn::Zero(kFloats),
              input_ + row * kTilePitch + (x - left) * kLanes);
      }
    }
  }

  HWY_INLINE void add_filter(int f, int c) {
    const Term* term = &terms_[f * kRoom];
    const Term* const end = ends_[f];
    if (term == end) return;
    Vector sums[3][3];
    HWY_UNROLL(9)
    for (int tap = 0; tap < kTaps; ++tap) sums[tap / 3][tap % 3] = hn::Zero(kFloats);
    for (; term != end; ++term) add_window(term->gradient, input_ + term->offset, kTilePitch, sums);
    const Index channels = op_.shape.input.channels;
    float* const out = static_cast<float*>(op_.dweights) + f * channels * kTaps + c;
    HWY_UNROLL(9)
    for (int tap = 0; tap < kTaps; ++tap) {
      add_to(kFloats, out + tap * channels, sums[tap / 3][tap % 3]);
    }
  }

  HWY_ALIGN float input_[(kTileHeight + 2) * kTilePitch];
  const op::ConvolutionWeightGradient& op_;
  Shape output_;
  std::vector<Term> terms_;  ///< [filters, kRoom]
  std::vector<Term*> ends_;
};

void SparseWeightGradient(const op::ConvolutionWeightGradient& op) {
  const Shape output = op.shape.output();
  std::fill_n(static_cast<float*>(op.dweights), op.shape.weight_count(), 0.0F);
  GradientTile tile(op);
  for (int image = 0; image < output.batch; ++image) {
    for_blocks(output.height, block_size(output.height, kTileHeight), [&](Range rows) HWY_ATTR {
      for_blocks(output.width, block_size(output.width, kTileWidth),
                 [&](Range columns) HWY_ATTR { tile.add_gradient(image, rows, columns); });
    });
  }
}

}  // namespace
}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {

HWY_EXPORT(SparseInputGradient);
HWY_EXPORT(SparseWeightGradient);
void run_sparse(const op::ConvolutionInputGradient& op) {
  HWY_DYNAMIC_DISPATCH(SparseInputGradient)(op);
}
void run_sparse(const op::ConvolutionWeightGradient& op) {
  HWY_DYNAMIC_DISPATCH(SparseWeightGradient)(op);
}

bool sparse_pays(const ConvolutionShape& shape) {
  const Window& window = shape.window;
  // On wider layers, Winograd's transforms cost less than reading an operand for each product.
  const auto suits = [](int channels) { return channels % 16 == 0 && channels <= 128; };
  return window.height == 3 && window.width == 3 && window.stride == 1 &&
         suits(shape.input.channels) && suits(shape.filters);
}

}  // namespace fedbench::cpu
#endif
