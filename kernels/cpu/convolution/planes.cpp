// One vector of channels of one image is copied into a plane with its padding, which stays in the
// cache. The loops over it then need no bounds.
#include "kernels/cpu/convolution/planes.hpp"

#include <vector>

#include "kernels/cpu/fixed_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/planes.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

/// The sums that a loop keeps in registers. ImageNet's maps are multiples of 7 wide.
constexpr int kSums = 7;

HWY_INLINE Vector load_channels(const float* values, int count) {
  return count >= kLanes ? load(values) : load_first(values, count);
}

/// A map, with pixel (y, x) at (top + y * step, left + x * step) among zeros.
class Plane {
 public:
  /// `reach` is the rows and columns that will be read, but for the surplus of a row's last sums.
  Plane(const Shape& map, const Shape& reach, int top, int left, int step, int read_step)
      : map_(map),
        top_(top),
        left_(left),
        step_(step),
        width_(std::max(reach.width, left + map.width * step) + kSums * read_step),
        values_(aligned_zeros(std::max(reach.height, top + map.height * step) * width_ * kLanes)) {}

  HWY_INLINE void fill(const void* packed, int image, int channel) {
    const float* pixel = static_cast<const float*>(packed) +
                         Index{row_at(map_, image, 0, 0)} * map_.channels + channel;
    for (int y = 0; y < map_.height; ++y) {
      float* target = at(top_ + y * step_, left_);
      for (int x = 0; x < map_.width; ++x, pixel += map_.channels, target += step_ * kLanes) {
        fetch_line(pixel + 16);  // The planes that come next.
        store(load_channels(pixel, map_.channels - channel), target);
      }
    }
  }
  [[nodiscard]] HWY_INLINE float* at(int y, int x) const {
    return values_.get() + (y * width_ + x) * kLanes;
  }

 private:
  Shape map_;
  int top_, left_, step_;
  Index width_;
  AlignedFloats values_;
};

Plane input_plane(const ConvolutionShape& shape) {
  const auto& [height, width, stride, top, left] = shape.window;
  return {shape.input, {1, shape.input.height + 2 * top, shape.input.width + 2 * left},
          top,         left,
          1,           stride};
}

/// Weights [channels, taps] as [vectors, taps, kLanes].
AlignedFloats by_vector(const ConvolutionShape& shape, const void* weights, bool reversed) {
  const Index taps = shape.window.height * shape.window.width;
  AlignedFloats vectors = aligned_zeros(round_up(shape.filters, kLanes) * taps);
  for (Index c = 0; c < shape.filters; ++c) {
    for (Index tap = 0; tap < taps; ++tap) {
      vectors[(c / kLanes * taps + (reversed ? taps - 1 - tap : tap)) * kLanes + c % kLanes] =
          static_cast<const float*>(weights)[c * taps + tap];
    }
  }
  return vectors;
}

void correlate_planes(Plane plane, const void* source, const float* weights, Window window,
                      const Shape& output, float* target, bool accumulate) {
  const Index step = window.stride * kLanes;
  for (int image = 0; image < output.batch; ++image) {
    for (int channel = 0; channel < output.channels; channel += kLanes) {
      plane.fill(source, image, channel);
      const int left = output.channels - channel;
      for (int y = 0; y < output.height; ++y) {
        for (int x = 0; x < output.width; x += kSums) {
          Vector sums[kSums];
          HWY_UNROLL(7)
          for (Vector& sum : sums) sum = spread(0);
          const float* tap = weights + Index{channel} * window.height * window.width;
          for (int i = 0; i < window.height; ++i) {
            const float* in = plane.at(y * window.stride + i, x * window.stride);
            for (int j = 0; j < window.width; ++j, in += kLanes, tap += kLanes) {
              const Vector weight = load(tap);
              HWY_UNROLL(7)
              for (int k = 0; k < kSums; ++k)
                sums[k] = hn::MulAdd(load(in + k * step), weight, sums[k]);
            }
          }
          float* out = target + Index{row_at(output, image, y, x)} * output.channels + channel;
          HWY_UNROLL(7)
          for (int k = 0; k < kSums; ++k, out += output.channels) {
            if (x + k >= output.width) break;
            const Vector sum = accumulate ? hn::Add(sums[k], load_channels(out, left)) : sums[k];
            left >= kLanes ? store(sum, out) : store_first(sum, out, left);
          }
        }
      }
    }
  }
}

/// Adds one plane's products for the taps (i, j) to (i, j + kSums) to `totals`, as far as the
/// window has them.
HWY_INLINE void add_taps(const Plane& x, const Plane& dy, const ConvolutionShape& shape, int i,
                         int j, float* totals) {
  const Shape output = shape.output();
  const int stride = shape.window.stride;
  Vector sums[kSums];
  HWY_UNROLL(7)
  for (Vector& sum : sums) sum = spread(0);
  for (int y = 0; y < output.height; ++y) {
    const float* in = x.at(y * stride + i, j);
    const float* gradient = dy.at(y, 0);
    for (int column = 0; column < output.width;
         ++column, in += stride * kLanes, gradient += kLanes) {
      const Vector factor = load(gradient);
      HWY_UNROLL(7)
      for (int k = 0; k < kSums; ++k) sums[k] = hn::MulAdd(load(in + k * kLanes), factor, sums[k]);
    }
  }
  HWY_UNROLL(7)
  for (int k = 0; k < kSums; ++k, totals += kLanes) {
    if (j + k < shape.window.width) store(hn::Add(load(totals), sums[k]), totals);
  }
}

}  // namespace

void PlanesForward(const op::Convolution& op) {
  correlate_planes(input_plane(op.shape), op.x, by_vector(op.shape, op.weights, false).get(),
                   op.shape.window, op.shape.output(), static_cast<float*>(op.y), false);
}

/// A correlation with the reversed filter, of dy spread out by the stride.
void PlanesInputGradient(const op::ConvolutionInputGradient& op) {
  const auto& [height, width, stride, top, left] = op.shape.window;
  const Shape& input = op.shape.input;
  correlate_planes({op.shape.output(),
                    {1, input.height + height, input.width + width},
                    height - 1 - top,
                    width - 1 - left,
                    stride,
                    1},
                   op.dy, by_vector(op.shape, op.weights, true).get(), {height, width}, input,
                   static_cast<float*>(op.dx), op.accumulate);
}

void PlanesWeightGradient(const op::ConvolutionWeightGradient& op) {
  const ConvolutionShape& shape = op.shape;
  const Index taps = shape.window.height * shape.window.width;
  const AlignedFloats totals = aligned_zeros(round_up(shape.filters, kLanes) * taps);
  Plane x = input_plane(shape);
  Plane dy(shape.output(), {}, 0, 0, 1, 0);
  for (int image = 0; image < shape.input.batch; ++image) {
    for (int channel = 0; channel < shape.filters; channel += kLanes) {
      x.fill(op.x, image, channel);
      dy.fill(op.dy, image, channel);
      for (int i = 0; i < shape.window.height; ++i) {
        for (int j = 0; j < shape.window.width; j += kSums)
          add_taps(x, dy, shape, i, j,
                   totals.get() + channel * taps + (i * shape.window.width + j) * kLanes);
      }
    }
  }
  for (Index c = 0; c < shape.filters; ++c) {
    for (Index tap = 0; tap < taps; ++tap)
      static_cast<float*>(op.dweights)[c * taps + tap] =
          totals[(c / kLanes * taps + tap) * kLanes + c % kLanes];
  }
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
HWY_EXPORT(PlanesForward);
HWY_EXPORT(PlanesInputGradient);
HWY_EXPORT(PlanesWeightGradient);
void run_planes(const op::Convolution& op) { HWY_DYNAMIC_DISPATCH(PlanesForward)(op); }
void run_planes(const op::ConvolutionInputGradient& op) {
  HWY_DYNAMIC_DISPATCH(PlanesInputGradient)(op);
}
void run_planes(const op::ConvolutionWeightGradient& op) {
  HWY_DYNAMIC_DISPATCH(PlanesWeightGradient)(op);
}
}  // namespace fedbench::cpu
#endif
