// The matrix product under every convolution, in register tiles of a band of rows by a panel of
// columns. The guard admits this file once for each instruction set.
#if defined(FEDBENCH_BANDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEDBENCH_BANDS_INL
#undef FEDBENCH_BANDS_INL
#else
#define FEDBENCH_BANDS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "kernels/cpu/vectors-inl.hpp"
#include "kernels/portable.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// A tile's sums fill three quarters of the registers.
inline constexpr int kBandRows = kManyRegisters ? 8 : 6;
inline constexpr int kPanelVectors = kManyRegisters ? 3 : 2;
inline constexpr int kPanelWidth = kPanelVectors * kLanes;
/// A multiple of kLanes, kPanelWidth and kBandRows on every instruction set.
inline constexpr int kGroupWidth = 48;
inline constexpr int kLineFloats = 16;

/// Pads a row's length so that successive rows fall in different cache sets.
inline Index padded(Index floats) { return round_up<Index>(floats, 2 * kLineFloats) + kLineFloats; }

/// The block size that splits `total` evenly into the fewest blocks of at most about `most`.
inline int block_size(int total, int most, int multiple = 1) {
  return round_up(divide_up(total, divide_up(total, most)), multiple);
}

/// A queue of cache lines to prefetch. A tile fetches one with each step of its sums, so that
/// memory traffic overlaps the arithmetic.
class Lookahead {
 public:
  void clear() { next_ = end_ = 0; }
  HWY_INLINE void add(const float* values, Index count) {
    const int lines = std::min<Index>(divide_up<Index>(count, kLineFloats), kMaxLines - end_);
    const float** slots = lines_.data() + end_;
    for (int line = 0; line < lines; ++line) slots[line] = values + line * kLineFloats;
    end_ += lines;
  }

  struct Share {
    const float* const* lines;
    int count;
  };
  HWY_INLINE Share take(int most) {
    const Share share{lines_.data() + next_, std::min(most, end_ - next_)};
    next_ += share.count;
    return share;
  }

 private:
  static constexpr int kMaxLines = 8192;
  std::array<const float*, kMaxLines> lines_;
  int next_ = 0;
  int end_ = 0;
};

/// A matrix cut into strips of `width` columns, each of them row-major.
template <int width>
struct Strips {
  float* values;
  Index rows;

  static Index floats(Index rows, Index columns) { return rows * round_up<Index>(columns, width); }
  [[nodiscard]] HWY_INLINE float* at(Index row, unsigned column) const {
    return values + (column / width * rows + row) * width + column % width;
  }
};
/// The right factor of a product, in the order in which the tiles read it.
using Panels = Strips<kPanelWidth>;
/// A left factor that is stored transposed.
using Groups = Strips<kGroupWidth>;

/// kBandRows rows of a left factor. Steps are in floats.
struct Band {
  const float* values;
  Index row_step;
  Index depth_step;
};

/// kBandRows rows of results, in whole vectors.
struct BandSums {
  float* values;
  Index pitch;
  bool accumulate = false;
};

template <int vectors>
HWY_NOINLINE void multiply_panel(Band band, const float* panel, int depth, BandSums out,
                                 Lookahead::Share ahead) {
  Vector sums[kBandRows][vectors];
  HWY_UNROLL(8)
  for (auto& row : sums) {
    HWY_UNROLL(3)
    for (Vector& sum : row) sum = hn::Zero(kFloats);
  }
  const float* left = band.values;
  const auto step = [&]() HWY_ATTR {
    Vector right[vectors];
    HWY_UNROLL(3)
    for (int v = 0; v < vectors; ++v) right[v] = load(panel + v * kLanes);
    HWY_UNROLL(8)
    for (int r = 0; r < kBandRows; ++r) {
      const Vector value = spread(left[r * band.row_step]);
      HWY_UNROLL(3)
      for (int v = 0; v < vectors; ++v) sums[r][v] = hn::MulAdd(value, right[v], sums[r][v]);
    }
    left += band.depth_step;
    panel += kPanelWidth;
  };
  const float* const end = panel + Index{depth} * kPanelWidth;
  for (int line = 0; line < ahead.count; ++line) {
    fetch_line(ahead.lines[line]);
    step();
  }
  while (panel != end) step();
  HWY_UNROLL(8)
  for (int r = 0; r < kBandRows; ++r) {
    HWY_UNROLL(3)
    for (int v = 0; v < vectors; ++v) {
      float* at = out.values + r * out.pitch + v * kLanes;
      store(out.accumulate ? hn::Add(sums[r][v], load(at)) : sums[r][v], at);
    }
  }
}

/// out = band times the first `depth` rows and `columns` columns of `right`, summed in order.
HWY_INLINE void multiply_band(const Band& band, const Panels& right, int depth, int columns,
                              BandSums out, Lookahead& ahead) {
  for (int first = 0; first < columns; first += kPanelWidth, out.values += kPanelWidth) {
    const int vectors = divide_up(columns - first, kLanes);
    const auto multiply = vectors >= kPanelVectors ? multiply_panel<kPanelVectors>
                          : vectors == 2           ? multiply_panel<2>
                                                   : multiply_panel<1>;
    multiply(band, right.at(0, first), depth, out, ahead.take(depth));
  }
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
