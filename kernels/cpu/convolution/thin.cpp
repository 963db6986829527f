// The forward pass has an image in each lane. The gradients have a run of a window's row in each
// vector, and multiply only the values of dy that a max pool has chosen.
#include "kernels/cpu/convolution/thin.hpp"

#include <array>
#include <utility>
#include <vector>

#include "kernels/cpu/fixed_dispatch.hpp"
#include "kernels/cpu/pages.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/thin.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"
#include "kernels/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int kSide = 5;
/// All passes work on blocks of 2x2 output pixels.
constexpr int kBlockPixels = 4;

/// A forward pass over up to kLanes images, as vectors [height, width, channels].
class LaneImages {
 public:
  /// `results` is the number of vectors that the caller needs at results().
  LaneImages(const op::Convolution& op, Index results)
      : op_(op),
        line_(op.shape.input.width * op.shape.input.channels),
        values_(op.shape.input.height * line_),
        // A block that sticks out of an odd output reads a row and a pixel more.
        x_(thread_scratch((values_ + 2 * line_ + results + kLanes) * kLanes)) {}

  [[nodiscard]] float* results() const { return x_ + (values_ + 2 * line_) * kLanes; }

  /// Takes the images from `first` on, and calls finish(y, x, filter, sums) for the block at (2y,
  /// 2x) of each filter.
  template <class Finish>
  HWY_INLINE void convolve(int first, int height, int width, Finish finish) const {
    transpose_matrix(static_cast<const float*>(op_.x) + first * values_, values_, images(first),
                     values_, x_, kLanes);
    const int filters = op_.shape.filters;
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        int f = 0;
        for (; filters - f >= 3 && filters - f != 4; f += 3) tile<3>(y, x, f, finish);
        for (; filters - f >= 2; f += 2) tile<2>(y, x, f, finish);
        if (f < filters) tile<1>(y, x, f, finish);
      }
    }
  }

  /// Writes `count` vectors as `count` values for each of the images from `first` on.
  template <class Value>
  void give(const float* vectors, Index count, int first, Value* batch) const {
    const hn::Rebind<Value, hn::ScalableTag<float>> d;
    const int rows = images(first);
    for (Index at = 0; at < count; at += kLanes) {
      Vector square[kLanes];
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) square[i] = load(vectors + (at + i) * kLanes);
      transpose_square(square);
      HWY_UNROLL(16)
      for (int image = 0; image < kLanes; ++image) {
        if (image >= rows) break;
        Value last[kLanes];
        Value* const out = batch + (first + image) * count + at;
        Value* const whole = at + kLanes <= count ? out : last;
        if constexpr (std::is_same_v<Value, float>) {
          store(square[image], whole);
        } else {
          const auto places =
              hn::ConvertTo(hn::RebindToSigned<hn::ScalableTag<float>>(), square[image]);
          hn::StoreU(hn::DemoteTo(d, places), d, whole);
        }
        if (whole == last) std::copy_n(last, count - at, out);
      }
    }
  }

 private:
  [[nodiscard]] int images(int first) const {
    return std::min(kLanes, op_.shape.input.batch - first);
  }

  template <int filters, class Finish>
  HWY_NOINLINE void tile(int y, int x, int filter, const Finish& finish) const {
    const Index pixel = op_.shape.input.channels;
    const Index run = kSide * pixel;
    const Index line = line_;
    const float* weights = static_cast<const float*>(op_.weights) + filter * kSide * run;
    Vector sums[filters][kBlockPixels];
    HWY_UNROLL(12)
    for (int i = 0; i < filters * kBlockPixels; ++i) {
      sums[i / kBlockPixels][i % kBlockPixels] = hn::Zero(kFloats);
    }
    for (int i = 0; i < kSide; ++i) {
      const float* values = x_ + ((2 * y + i) * line + 2 * x * pixel) * kLanes;
      for (const float* const end = weights + run; weights != end; ++weights, values += kLanes) {
        Vector taps[filters];
        HWY_UNROLL(3)
        for (int f = 0; f < filters; ++f) taps[f] = spread(weights[f * kSide * run]);
        HWY_UNROLL(4)
        for (int p = 0; p < kBlockPixels; ++p) {
          Vector value = load(values + (p / 2 * line + p % 2 * pixel) * kLanes);
          keep_in_register(value);
          HWY_UNROLL(3)
          for (int f = 0; f < filters; ++f) sums[f][p] = hn::MulAdd(value, taps[f], sums[f][p]);
        }
      }
    }
    HWY_UNROLL(3)
    for (int f = 0; f < filters; ++f) finish(y, x, filter + f, sums[f]);
  }

  const op::Convolution& op_;
  Index line_;
  Index values_;
  float* x_;
};

/// For each filter in each block of a few images' dy, one value and its place in the block.
class ChosenGradients {
 public:
  /// A value's offset is places[its place in the block].
  ChosenGradients(const ConvolutionShape& shape, const void* dy,
                  std::array<int, kBlockPixels> places)
      : pitch(round_up(round_up(shape.filters, 2), kLanes)),
        output_(shape.output()),
        blocks_(divide_up(output_.height, 2) * divide_up(output_.width, 2)),
        dy_(static_cast<const float*>(dy)),
        places_(places) {
    images = std::clamp(kGroupBlocks / blocks_, 1, output_.batch);
    values.resize(pitch * (images * blocks_ + 1));
    offsets.resize(values.size());
    const Shape& input = shape.input;
    for (int image = 0; image < images; ++image) {
      for (int y = 0; y < output_.height; y += 2) {
        for (int x = 0; x < output_.width; x += 2) {
          corners.push_back(row_at(input, image, y, x) * input.channels);
        }
      }
    }
  }

  /// Calls use(blocks) for each layer of values in `count` images: a block's first non-zeros, then
  /// its second if any block has two, and so on.
  template <class Use>
  HWY_INLINE void for_layers(int first, int count, Use use) {
    for (int layer = 0, layers = 1; layer < layers; ++layer) {
      layers = choose(first, count, layer);
      use(count * blocks_);
    }
  }

  int images;  ///< The most that for_layers takes.
  Index pitch;
  std::vector<float> values;  ///< [blocks, pitch], and a spare block to make up a pair.
  std::vector<int> offsets;   ///< The same.
  std::vector<int> corners;   ///< Where each block's window starts in the input of these images.

 private:
  /// The images of so many blocks stay in L1.
  static constexpr int kGroupBlocks = 64;

  /// Returns the most non-zeros that a filter has in a block.
  int choose(int first, int count, int layer) {
    const hn::RebindToSigned<hn::ScalableTag<float>> ints;
    const Shape output = output_;
    const float* const end = dy_ + output.size();
    const Index line = output.width * output.channels;
    const std::array<int, kBlockPixels> places = places_;
    const Index step = pitch;
    auto most = hn::Zero(ints);
    for (int f = 0; f < output.channels; f += kLanes) {
      auto most_here = hn::Zero(ints);
      float* value_at = &values[f];
      int* offset_at = &offsets[f];
      const auto block = [&](auto read) __attribute__((always_inline)) HWY_ATTR {
        Vector value = hn::Zero(kFloats);
        auto offset = hn::Set(ints, places[0]);
        auto seen = hn::Zero(ints);
        HWY_UNROLL(4)
        for (int p = 0; p < kBlockPixels; ++p) {
          const Vector next = read(p);
          const auto counts = hn::RebindMask(ints, hn::Not(hn::Eq(next, hn::Zero(kFloats))));
          const auto taken = hn::And(counts, hn::Eq(seen, hn::Set(ints, layer)));
          value = hn::IfThenElse(hn::RebindMask(kFloats, taken), next, value);
          offset = hn::IfThenElse(taken, hn::Set(ints, places[p]), offset);
          seen = hn::Sub(seen, hn::VecFromMask(ints, counts));
        }
        most_here = hn::Max(most_here, seen);
        store(value, std::exchange(value_at, value_at + step));
        hn::StoreU(offset, ints, std::exchange(offset_at, offset_at + step));
      };
      for (int image = first; image < first + count; ++image) {
        for (int y = 0; y < output.height; y += 2) {
          const float* dy = dy_ + Index{row_at(output, image, y, 0)} * output.channels + f;
          const auto at = [&](int p) { return dy + p / 2 * line + p % 2 * output.channels; };
          for (int x = 0; x < output.width; x += 2, dy += 2 * output.channels) {
            if (y + 1 < output.height && x + 1 < output.width && end - at(3) >= kLanes) {
              block([&](int p) HWY_ATTR { return load(at(p)); });
              continue;
            }
            block([&](int p) HWY_ATTR {
              const bool inside = y + p / 2 < output.height && x + p % 2 < output.width;
              return inside ? load_before(at(p), end) : hn::Zero(kFloats);
            });
          }
        }
      }
      most = hn::Max(most, hn::IfThenElseZero(hn::FirstN(ints, output.channels - f), most_here));
    }
    return hn::GetLane(hn::MaxOfLanes(ints, most));
  }

  Shape output_;
  int blocks_;  ///< In an image.
  const float* dy_;
  std::array<int, kBlockPixels> places_;
};

/// Adds to sums [2, kSide] the gradient of two filters, in one vector of each row of the window.
HWY_NOINLINE void add_weight_gradients(const ChosenGradients& dy, int blocks, int filter,
                                       const float* x, Index line, float* sums) {
  Vector own[2 * kSide];
  HWY_UNROLL(10)
  for (Vector& sum : own) sum = hn::Zero(kFloats);
  const float* values = &dy.values[filter];
  const int* offsets = &dy.offsets[filter];
  for (int block = 0; block < blocks; ++block, values += dy.pitch, offsets += dy.pitch) {
    HWY_UNROLL(2)
    for (int f = 0; f < 2; ++f) {
      const float* window = x + (dy.corners[block] + offsets[f]);
      const Vector value = spread(values[f]);
      HWY_UNROLL(5)
      for (int i = 0; i < kSide; ++i) {
        own[f * kSide + i] = hn::MulAdd(value, load(window + i * line), own[f * kSide + i]);
      }
    }
  }
  HWY_UNROLL(10)
  for (int i = 0; i < 2 * kSide; ++i) add_to(kFloats, sums + i * kLanes, own[i]);
}

/// A block's gradient reaches a square of input pixels with this side.
constexpr int kReach = kSide + 1;
/// One vector of each row of a filter, as it is and a pixel to the right, between rows of zeros.
constexpr int kShiftedFloats = (2 * kReach + 1) * kLanes;

/// Adds the gradient of one vector in each row of the blocks' squares to dx, two blocks at a time.
HWY_NOINLINE void add_input_gradients(const ChosenGradients& dy, int blocks, int filters,
                                      const float* shifted, float* dx, Index line) {
  const Index pitch = dy.pitch;
  for (int block = 0; block < blocks; block += 2) {
    Vector sums[2 * kReach];
    HWY_UNROLL(12)
    for (Vector& sum : sums) sum = hn::Zero(kFloats);
    const float* values = &dy.values[block * pitch];
    const int* offsets = &dy.offsets[block * pitch];
    for (Index f = 0; f < filters; ++f) {
      HWY_UNROLL(2)
      for (int b = 0; b < 2; ++b) {
        const float* rows = shifted + f * kShiftedFloats + offsets[b * pitch + f];
        const Vector value = spread(values[b * pitch + f]);
        HWY_UNROLL(6)
        for (int i = 0; i < kReach; ++i) {
          sums[b * kReach + i] = hn::MulAdd(value, load(rows + i * kLanes), sums[b * kReach + i]);
        }
      }
    }
    HWY_UNROLL(2)
    for (int b = 0; b < 2; ++b) {
      if (block + b == blocks) break;
      float* const square = dx + dy.corners[block + b];
      HWY_UNROLL(6)
      for (int i = 0; i < kReach; ++i) add_to(kFloats, square + i * line, sums[b * kReach + i]);
    }
  }
}

}  // namespace

void ThinForward(const op::Convolution& op) {
  const Shape output = op.shape.output();
  const Index count = output.size() / output.batch;
  const LaneImages lanes(op, count);
  const auto finish = [=, out = lanes.results()](int y, int x, int f, const Vector* sums) HWY_ATTR {
    HWY_UNROLL(4)
    for (int p = 0; p < kBlockPixels; ++p) {
      if (2 * y + p / 2 == output.height || 2 * x + p % 2 == output.width) continue;
      const Index row = row_at(output, 0, 2 * y + p / 2, 2 * x + p % 2);
      store(sums[p], out + (row * output.channels + f) * kLanes);
    }
  };
  for (int first = 0; first < output.batch; first += kLanes) {
    lanes.convolve(first, divide_up(output.height, 2), divide_up(output.width, 2), finish);
    lanes.give(lanes.results(), count, first, static_cast<float*>(op.y));
  }
}

void ThinPooled(const op::Convolution& op, const op::Combine& sum, const op::MaxPool& pool) {
  const Shape pooled = pool.window.output(pool.input, pool.input.channels);
  const Index count = pooled.size() / pooled.batch;
  const LaneImages lanes(op, 2 * count);
  const auto finish =
      [=, out = lanes.results(), bounds = bounds_of(sum.activation), bias = sum.bias](
          int y, int x, int f, const Vector* sums) __attribute__((always_inline)) HWY_ATTR {
        const Vector zero = hn::Zero(kFloats);
        const Vector shift = bias == nullptr ? zero : spread(bias[f]);
        const auto value = [&](int p) HWY_ATTR {
          return activate(kFloats, hn::Add(hn::Add(sums[p], shift), zero), bounds);
        };
        Vector best = value(0);
        Vector winner = zero;
        HWY_UNROLL(3)
        for (int p = 1; p < kBlockPixels; ++p) {
          const auto wins = beats(value(p), best);
          best = hn::IfThenElse(wins, value(p), best);
          winner = hn::IfThenElse(wins, spread(p), winner);
        }
        float* const at = out + (Index{row_at(pooled, 0, y, x)} * pooled.channels + f) * kLanes;
        store(best, at);
        store(winner, at + count * kLanes);
      };
  for (int first = 0; first < pooled.batch; first += kLanes) {
    lanes.convolve(first, pooled.height, pooled.width, finish);
    lanes.give(lanes.results(), count, first, pool.y.row<float>(0));
    if (pool.winners == nullptr) continue;
    lanes.give(lanes.results() + count * kLanes, count, first, pool.winners);
  }
}

void ThinInputGradient(const op::ConvolutionInputGradient& op) {
  const Shape& input = op.shape.input;
  const int filters = op.shape.filters;
  const int run = kSide * input.channels;
  const int vectors = divide_up(kReach * input.channels, kLanes);
  const Index line = input.width * input.channels;
  const Index image = input.height * line;
  ChosenGradients dy(op.shape, op.dy, {kLanes, (kReach + 1) * kLanes, 0, kReach * kLanes});
  const Index of_vector = filters * kShiftedFloats;
  // The square of a block that sticks out of an odd output adds zeros past the images' end.
  const Index sums_floats = dy.images * image + 2 * line + kLanes;
  float* const shifted = thread_scratch(vectors * of_vector + sums_floats);
  float* const sums = shifted + vectors * of_vector;
  std::fill(shifted, sums, 0.0F);
  const auto* weights = static_cast<const float*>(op.weights);
  for (int row = 0; row < filters * kSide; ++row, weights += run) {
    for (int right = 0; right < 2; ++right) {
      float* const out =
          shifted + row / kSide * kShiftedFloats + (right * kReach + 1 + row % kSide) * kLanes;
      for (unsigned i = 0, c = right * input.channels; i < static_cast<unsigned>(run); ++i, ++c) {
        out[c / kLanes * of_vector + c % kLanes] = weights[i];
      }
    }
  }
  for (int first = 0; first < input.batch; first += dy.images) {
    const int count = std::min(dy.images, input.batch - first);
    float* const dx = static_cast<float*>(op.dx) + first * image;
    std::fill_n(sums, sums_floats, 0.0F);
    if (op.accumulate) std::copy_n(dx, count * image, sums);
    dy.for_layers(first, count, [&](int blocks) HWY_ATTR {
      for (int v = 0; v < vectors; ++v) {
        add_input_gradients(dy, blocks, filters, shifted + v * of_vector, sums + v * kLanes, line);
      }
    });
    std::copy_n(sums, count * image, dx);
  }
}

void ThinWeightGradient(const op::ConvolutionWeightGradient& op) {
  const Shape& input = op.shape.input;
  const int run = kSide * input.channels;
  const int vectors = divide_up(run, kLanes);
  const int line = input.width * input.channels;
  const Index image = Index{input.height} * line;
  ChosenGradients dy(op.shape, op.dy, {0, input.channels, line, line + input.channels});
  const Index of_vector = round_up(op.shape.filters, 2) * kSide * kLanes;
  // An odd last filter is paired with junk, whose window may lie a row and a pixel further.
  float* const sums = thread_scratch(vectors * of_vector + dy.images * image + 2 * line + kLanes);
  float* const x = sums + vectors * of_vector;
  std::fill(sums, x, 0.0F);
  for (int first = 0; first < input.batch; first += dy.images) {
    const int count = std::min(dy.images, input.batch - first);
    std::copy_n(static_cast<const float*>(op.x) + first * image, count * image, x);
    dy.for_layers(first, count, [&](int blocks) HWY_ATTR {
      for (int v = 0; v < vectors; ++v) {
        for (int f = 0; f < op.shape.filters; f += 2) {
          add_weight_gradients(dy, blocks, f, x + v * kLanes, line,
                               sums + v * of_vector + f * kSide * kLanes);
        }
      }
    });
  }
  auto* dweights = static_cast<float*>(op.dweights);
  for (int row = 0; row < op.shape.filters * kSide; ++row) {
    for (int c = 0; c < run; ++c) {
      *dweights++ = sums[c / kLanes * of_vector + row * kLanes + c % kLanes];
    }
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
HWY_EXPORT(ThinPooled);
HWY_EXPORT(ThinInputGradient);
HWY_EXPORT(ThinWeightGradient);
void run_thin(const op::Convolution& op) { HWY_DYNAMIC_DISPATCH(ThinForward)(op); }
void run_thin(const op::Convolution& op, const op::Combine& bias, const op::MaxPool& pool) {
  HWY_DYNAMIC_DISPATCH(ThinPooled)(op, bias, pool);
}
void run_thin(const op::ConvolutionInputGradient& op) {
  HWY_DYNAMIC_DISPATCH(ThinInputGradient)(op);
}
void run_thin(const op::ConvolutionWeightGradient& op) {
  HWY_DYNAMIC_DISPATCH(ThinWeightGradient)(op);
}

}  // namespace fedbench::cpu
#endif
