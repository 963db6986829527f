// Each kernel does a block of pixels at a time, so that a value is loaded once for all that use it.
#include <array>
#include <vector>

#include "kernels/cpu/column_sums.hpp"
#include "kernels/cpu/fixed_dispatch.hpp"
#include "kernels/cpu/rectangles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"
#include "kernels/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

/// A block of output pixels, and the input pixels under it.
template <int step>
struct Block {
  static constexpr int kHeight = 2;
  static constexpr int kWidth = 4 / step;
  static constexpr int kPixels = kHeight * kWidth;
  static constexpr int kInputHeight = (kHeight - 1) * step + 3;
  static constexpr int kInputWidth = (kWidth - 1) * step + 3;

  static auto inputs(const View& view, const Shape& shape, Pixel out, const float* outside) {
    const Pixel corner{out.image, out.y * step - 1, out.x * step - 1};
    return pixels_of<kInputHeight, kInputWidth>(view, shape, corner, outside);
  }
  template <class Float>
  static auto outputs(const View& view, const Shape& shape, Pixel out, Float* outside) {
    return pixels_of<kHeight, kWidth>(view, shape, out, outside);
  }

  /// Calls visit(input, tap, output) for each product, with the inputs in order.
  template <class Visit>
  static HWY_INLINE void for_products(Visit visit) {
    HWY_UNROLL(25)
    for (int input = 0; input < kInputHeight * kInputWidth; ++input) {
      HWY_UNROLL(9)
      for (int tap = 0; tap < 9; ++tap) {
        const int y = input / kInputWidth - tap / 3;
        const int x = input % kInputWidth - tap % 3;
        if (y >= 0 && y % step == 0 && y / step < kHeight && x >= 0 && x % step == 0 &&
            x / step < kWidth) {
          visit(input, tap, y / step * kWidth + x / step);
        }
      }
    }
  }
};

/// Prefetches a tensor in memory order, ahead of the blocks, which read too many streams at once
/// for the hardware prefetcher.
class Forerunner {
 public:
  /// The prefetch runs `lead` image rows ahead of the block that is passed to aim().
  Forerunner(const View& view, const Shape& shape, int lead)
      : view_(view), shape_(shape), lead_(lead) {}

  /// Moves to the pixels that the block at `corner`, which is `height` rows high, is to prefetch.
  HWY_INLINE void aim(Pixel corner, int height) {
    const Index row = row_at(shape_, corner.image, corner.y + lead_, 0) + corner.x * height;
    next_ =
        reinterpret_cast<const char*>(view_.row<float>(std::min<Index>(row, shape_.rows() - 1)));
  }
  /// Prefetches the next `pixels` vectors.
  template <int pixels>
  HWY_INLINE void fetch() {
    HWY_UNROLL(16)
    for (int line = 0; line < pixels * kLanes * 4; line += 64) fetch_line(next_ + line);
    next_ += pixels * kLanes * sizeof(float);
  }

 private:
  View view_;
  Shape shape_;
  int lead_;
  const char* next_ = nullptr;
};

/// Stand-ins for pixels outside the image: zeros to read as padding, and a spare one to write to.
struct Margins {
  explicit Margins(int channels) : zeros(channels), spare(channels) {}
  const std::vector<float> zeros;
  std::vector<float> spare;
};

/// Tap t's weights are at weights + t * tap_step.
template <int step>
void correlate(const Shape& input, View x, const float* weights, Index tap_step, View addend,
               View y) {
  using B = Block<step>;
  const Shape output = op::depthwise_window(step).output(input, input.channels);
  Margins margins(input.channels);
  Forerunner next_x(x, input, B::kHeight * step + 1);
  Forerunner next_y(y, output, B::kHeight);
  for_each_rectangle<B::kHeight, B::kWidth>(output, [&](Pixel corner) HWY_ATTR {
    next_x.aim({corner.image, corner.y * step, corner.x * step}, B::kHeight * step);
    next_y.aim(corner, B::kHeight);
    const auto in = B::inputs(x, input, corner, margins.zeros.data());
    const auto starts = B::outputs(addend, output, corner, margins.zeros.data());
    const auto out = B::outputs(y, output, corner, margins.spare.data());
    for_channels(input.channels, [&](auto read, auto write) HWY_ATTR {
      next_x.fetch<B::kPixels * step * step>();
      next_y.fetch<B::kPixels>();
      Vector sums[B::kPixels];
      HWY_UNROLL(8)
      for (int i = 0; i < B::kPixels; ++i) sums[i] = read(starts[i]);
      B::for_products([&](int from, int tap, int to) HWY_ATTR {
        sums[to] = hn::MulAdd(read(in[from]), read(weights + tap * tap_step), sums[to]);
      });
      HWY_UNROLL(8)
      for (int i = 0; i < B::kPixels; ++i) write(sums[i], out[i]);
    });
  });
}

/// The input gradient at stride 2: dx at (2y + i, 2x + j) sums dy from (y, x) to (y + i, x + j).
void spread_out(const op::DepthwiseInputGradient& op) {
  constexpr int kWidth = 4;
  constexpr int kGradientsWide = kWidth / 2 + 1;
  const Shape output = op::depthwise_window(2).output(op.input, op.input.channels);
  const Index channels = op.input.channels;
  Margins margins(op.input.channels);
  Forerunner next_dy(op.dy, output, 2);
  Forerunner next_dx(op.dx, op.input, 2);
  for_each_rectangle<2, kWidth>(op.input, [&](Pixel corner) HWY_ATTR {
    next_dy.aim({corner.image, corner.y / 2, corner.x / 2}, 1);
    next_dx.aim(corner, 2);
    const auto dy = pixels_of<2, kGradientsWide>(
        op.dy, output, {corner.image, corner.y / 2, corner.x / 2}, margins.zeros.data());
    const auto starts = pixels_of<2, kWidth>(op.addend, op.input, corner, margins.zeros.data());
    const auto out = pixels_of<2, kWidth>(op.dx, op.input, corner, margins.spare.data());
    for_channels(op.input.channels, [&](auto read, auto write) HWY_ATTR {
      next_dy.fetch<kWidth / 2>();
      next_dx.fetch<2 * kWidth>();
      HWY_UNROLL(8)
      for (int i = 0; i < 2 * kWidth; ++i) {
        Vector sum = read(starts[i]);
        HWY_UNROLL(9)
        for (int tap = 0; tap < 9; ++tap) {
          const int y = i / kWidth + 1 - tap / 3;
          const int x = i % kWidth + 1 - tap % 3;
          if (y % 2 != 0 || x % 2 != 0) continue;
          sum = hn::MulAdd(read(dy[y / 2 * kGradientsWide + x / 2]),
                           read(op.weights + tap * channels), sum);
        }
        write(sum, out[i]);
      }
    });
  });
}

template <int step>
void sum_products(const op::DepthwiseWeightGradient& op) {
  using B = Block<step>;
  const Shape output = op::depthwise_window(step).output(op.input, op.input.channels);
  const Index channels = op.input.channels;
  const std::vector<float> zeros(channels);
  ColumnSums totals(9 * op.input.channels);
  float* partial = totals.partial();
  Forerunner next_x(op.x, op.input, B::kHeight * step + 1);
  Forerunner next_dy(op.dy, output, B::kHeight);
  for_each_rectangle<B::kHeight, B::kWidth>(output, [&](Pixel corner) HWY_ATTR {
    next_x.aim({corner.image, corner.y * step, corner.x * step}, B::kHeight * step);
    next_dy.aim(corner, B::kHeight);
    const auto in = B::inputs(op.x, op.input, corner, zeros.data());
    const auto dy = B::outputs(op.dy, output, corner, zeros.data());
    for_channels(op.input.channels, [&](auto read, auto write) HWY_ATTR {
      next_x.fetch<B::kPixels * step * step>();
      next_dy.fetch<B::kPixels>();
      Vector sums[9];
      HWY_UNROLL(9)
      for (Vector& sum : sums) sum = hn::Zero(kFloats);
      B::for_products([&](int from, int tap, int to) HWY_ATTR {
        sums[tap] = hn::MulAdd(read(in[from]), read(dy[to]), sums[tap]);
      });
      HWY_UNROLL(9)
      for (int tap = 0; tap < 9; ++tap) {
        write(hn::Add(sums[tap], read(partial + tap * channels)), partial + tap * channels);
      }
    });
    totals.end_row();
  });
  totals.write(op.dweights);
}

}  // namespace

void Depthwise(const op::Depthwise& op) {
  (op.stride == 1 ? correlate<1> : correlate<2>)(op.input, op.x, op.weights, op.input.channels, {},
                                                 op.y);
}

void DepthwiseInputGradient(const op::DepthwiseInputGradient& op) {
  if (op.stride == 2) return spread_out(op);
  const Index channels = op.input.channels;
  correlate<1>(op.input, op.dy, op.weights + 8 * channels, -channels, op.addend, op.dx);
}

void DepthwiseWeightGradient(const op::DepthwiseWeightGradient& op) {
  (op.stride == 1 ? sum_products<1> : sum_products<2>)(op);
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(Depthwise)
FEDBENCH_DISPATCH(DepthwiseInputGradient)
FEDBENCH_DISPATCH(DepthwiseWeightGradient)
}  // namespace fedbench::cpu
#endif
