#include "kernels/cpu/convolution/thin.hpp"

#include <vector>

#include "kernels/cpu/fixed_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/thin.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int kSide = 5;
// A tile of sums in registers.
constexpr int kTilePixels = 4;
constexpr int kTileChannels = 3;

/// kLanes images as vectors [height, width, channels].
class LaneImages {
 public:
  /// A tile may read and write up to kSide pixels past either end.
  explicit LaneImages(const Shape& images)
      : shape(images),
        count_(shape.height * shape.width * shape.channels),
        margin_(Index{kSide} * shape.channels * kLanes + kLanes * kLanes),
        memory_(aligned_zeros(Index{count_} * kLanes + 2 * margin_)) {}

  [[nodiscard]] float* at(int y, int x) const {
    return memory_.get() + margin_ + (Index{y} * shape.width + x) * shape.channels * kLanes;
  }

  /// Takes the batch's images from `first` on. Lanes past its end repeat the last image.
  void take(const void* batch, int first) const {
    transpose_matrix(static_cast<const float*>(batch) + Index{first} * count_, count_,
                     std::min(kLanes, shape.batch - first), count_, at(0, 0), kLanes);
  }

  void give(void* batch, int first, bool accumulate) const {
    const int images = std::min(kLanes, shape.batch - first);
    float* out = static_cast<float*>(batch) + Index{first} * count_;
    for (int value = 0; value < count_; value += kLanes) {
      Vector square[kLanes];
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) square[i] = load(at(0, 0) + Index{value + i} * kLanes);
      transpose_square(square);
      for (int image = 0; image < images; ++image) {
        float* target = out + Index{image} * count_ + value;
        if (value + kLanes <= count_) {
          store(accumulate ? hn::Add(square[image], load(target)) : square[image], target);
          continue;
        }
        float last[kLanes];
        store(square[image], last);
        for (int i = 0; i < count_ - value; ++i)
          target[i] = accumulate ? last[i] + target[i] : last[i];
      }
    }
  }

  const Shape shape;

 private:
  int count_;
  Index margin_;
  AlignedFloats memory_;
};

/// One tile of out[y, x, o] = the sum over i, j and c of in[y + i - pad, x + j - pad, c] * taps[o /
/// 3, i, j, c, o % 3]. Each row of `in` has `pad` pixels of zeros stored on each side.
HWY_NOINLINE void correlate_tile(const LaneImages& in, const float* taps, int pad,
                                 const LaneImages& out, int y, int x, int channel) {
  const int channels = in.shape.channels;
  const int width = in.shape.width - 2 * pad;
  const Index pixel = Index{channels} * kLanes;
  Vector sums[kTilePixels][kTileChannels];
  HWY_UNROLL(12)
  for (int i = 0; i < kTilePixels * kTileChannels; ++i)
    sums[i / kTileChannels][i % kTileChannels] = hn::Zero(kFloats);
  const int left = std::max(0, pad - x - kTilePixels + 1);
  const int terms = (std::min(kSide, width + pad - x) - left) * channels;
  for (int i = std::max(0, pad - y); i < std::min(kSide, in.shape.height + pad - y); ++i) {
    const float* values = in.at(y + i - pad, x + left);
    const float* tap = taps + Index{(i * kSide + left) * channels} * kTileChannels;
    for (int term = 0; term < terms; ++term, values += kLanes, tap += kTileChannels) {
      const Vector weights[kTileChannels]{spread(tap[0]), spread(tap[1]), spread(tap[2])};
      HWY_UNROLL(4)
      for (int p = 0; p < kTilePixels; ++p) {
        const Vector value = load(values + p * pixel);
        HWY_UNROLL(3)
        for (int o = 0; o < kTileChannels; ++o)
          sums[p][o] = hn::MulAdd(value, weights[o], sums[p][o]);
      }
    }
  }
  HWY_UNROLL(4)
  for (int p = 0; p < kTilePixels; ++p) {
    HWY_UNROLL(3)
    for (int o = 0; o < kTileChannels; ++o) {
      if (x + p < out.shape.width && channel + o < out.shape.channels)
        store(sums[p][o], out.at(y, x + p) + Index{channel + o} * kLanes);
    }
  }
}

/// `weight(o, 5 * i + j, c)` gives a tap, and `fill(first)` puts the images from `first` on into
/// `in`.
template <class Weight, class Fill>
void correlate(const LaneImages& in, Weight weight, int pad, Fill fill, const Shape& shape,
               void* result, bool accumulate) {
  const int terms = kSide * kSide * in.shape.channels;
  std::vector<float> taps(round_up(shape.channels, kTileChannels) * terms);
  for (int o = 0; o < shape.channels; ++o) {
    for (int term = 0; term < terms; ++term) {
      taps[(o / kTileChannels * terms + term) * kTileChannels + o % kTileChannels] =
          weight(o, term / in.shape.channels, term % in.shape.channels);
    }
  }
  const LaneImages out(shape);
  for (int first = 0; first < shape.batch; first += kLanes) {
    fill(first);
    for (int y = 0; y < shape.height; ++y) {
      for (int x = 0; x < shape.width; x += kTilePixels) {
        for (int o = 0; o < shape.channels; o += kTileChannels)
          correlate_tile(in, &taps[Index{o} * terms], pad, out, y, x, o);
      }
    }
    out.give(result, first, accumulate);
  }
}

/// Adds, for two filters and one row of the window, each lane's sums to `sums` [2, weights of a
/// filter].
HWY_NOINLINE void add_weight_tile(const LaneImages& x, const LaneImages& dy, int filter, int i,
                                  int c, float* sums) {
  const Index pixel = Index{x.shape.channels} * kLanes;
  const Index gradient_pixel = Index{dy.shape.channels} * kLanes;
  Vector own[2][kSide];
  HWY_UNROLL(5)
  for (int j = 0; j < kSide; ++j) own[0][j] = own[1][j] = hn::Zero(kFloats);
  for (int y = 0; y < dy.shape.height; ++y) {
    const float* values = x.at(y + i, 0) + Index{c} * kLanes;
    const float* gradients = dy.at(y, 0) + Index{filter} * kLanes;
    for (int column = 0; column < dy.shape.width;
         ++column, values += pixel, gradients += gradient_pixel) {
      const Vector first = load(gradients);
      const Vector second = load(gradients + kLanes);
      HWY_UNROLL(5)
      for (int j = 0; j < kSide; ++j) {
        const Vector value = load(values + j * pixel);
        own[0][j] = hn::MulAdd(value, first, own[0][j]);
        own[1][j] = hn::MulAdd(value, second, own[1][j]);
      }
    }
  }
  HWY_UNROLL(2)
  for (int f = 0; f < 2; ++f) {
    HWY_UNROLL(5)
    for (int j = 0; j < kSide; ++j) {
      float* sum = sums + ((f * kSide + i) * kSide + j) * pixel + Index{c} * kLanes;
      store(hn::Add(load(sum), own[f][j]), sum);
    }
  }
}

}  // namespace

void ThinForward(const op::Convolution& op) {
  const auto* weights = static_cast<const float*>(op.weights);
  const LaneImages x(op.shape.input);
  const int channels = x.shape.channels;
  correlate(
      x,
      [=](int filter, int tap, int c) {
        return weights[(filter * kSide * kSide + tap) * channels + c];
      },
      0, [&](int first) HWY_ATTR { x.take(op.x, first); }, op.shape.output(), op.y, false);
}

/// It is the correlation of dy, padded by the window less one, with the taps in reverse.
void ThinInputGradient(const op::ConvolutionInputGradient& op) {
  constexpr int kPad = kSide - 1;
  const auto* weights = static_cast<const float*>(op.weights);
  const Shape output = op.shape.output();
  const LaneImages dy({output.batch, output.height, output.width + 2 * kPad, output.channels});
  const auto fill = [&](int first) HWY_ATTR {
    const int row = output.width * output.channels;
    for (int y = 0; y < output.height; ++y) {
      transpose_matrix(static_cast<const float*>(op.dy) + (Index{first} * output.height + y) * row,
                       Index{output.height} * row, std::min(kLanes, output.batch - first), row,
                       dy.at(y, kPad), kLanes);
    }
  };
  const int channels = op.shape.input.channels;
  correlate(
      dy,
      [=](int c, int tap, int filter) {
        return weights[((filter + 1) * kSide * kSide - 1 - tap) * channels + c];
      },
      kPad, fill, op.shape.input, op.dx, op.accumulate);
}

void ThinWeightGradient(const op::ConvolutionWeightGradient& op) {
  const LaneImages x(op.shape.input);
  const LaneImages dy(op.shape.output());
  const Index of_filter = Index{kSide} * kSide * x.shape.channels * kLanes;
  const AlignedFloats sums = aligned_zeros(round_up(op.shape.filters, 2) * of_filter);
  for (int first = 0; first < x.shape.batch; first += kLanes) {
    x.take(op.x, first);
    dy.take(op.dy, first);
    const int images = x.shape.batch - first;
    for (float* value = dy.at(0, 0); images < kLanes && value < dy.at(dy.shape.height, 0);
         value += kLanes) {
      std::fill(value + images, value + kLanes, 0.0F);
    }
    for (int filter = 0; filter < op.shape.filters; filter += 2) {
      for (int i = 0; i < kSide; ++i) {
        for (int c = 0; c < x.shape.channels; ++c)
          add_weight_tile(x, dy, filter, i, c, sums.get() + filter * of_filter);
      }
    }
  }
  for (Index weight = 0; weight < op.shape.weight_count(); ++weight) {
    static_cast<float*>(op.dweights)[weight] =
        hn::GetLane(hn::SumOfLanes(kFloats, load(sums.get() + weight * kLanes)));
  }
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {

bool is_thin(const ConvolutionShape& shape) {
  return shape.window == Window{5, 5} && shape.groups == 1 && shape.input.channels <= 8 &&
         shape.filters <= 16;
}

HWY_EXPORT(ThinForward);
HWY_EXPORT(ThinInputGradient);
HWY_EXPORT(ThinWeightGradient);
void run_thin(const op::Convolution& op) { HWY_DYNAMIC_DISPATCH(ThinForward)(op); }
void run_thin(const op::ConvolutionInputGradient& op) {
  HWY_DYNAMIC_DISPATCH(ThinInputGradient)(op);
}
void run_thin(const op::ConvolutionWeightGradient& op) {
  HWY_DYNAMIC_DISPATCH(ThinWeightGradient)(op);
}

}  // namespace fedbench::cpu
#endif
