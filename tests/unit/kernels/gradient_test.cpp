// The reference's gradient ops against central differences of its forward ops, for each case in the
// table. The reference's memory is the host's, so this reads and moves the operands in place.
#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <functional>
#include <numeric>

#include "kernels/reference/reference_device.hpp"
#include "kernels/verify/op_cases.hpp"

namespace fedbench {
namespace {

/// Small enough to cross no kink of a case, and large enough to outweigh float32's rounding.
constexpr float kStep = 0x1p-8F;
constexpr Element kF32 = Element::float32;

View packed(const void* data, const Shape& shape) {
  return {const_cast<void*>(data), shape.channels};
}
Shape row_of(std::int64_t count) { return {1, 1, 1, static_cast<int>(count)}; }

/// A view with its shape. One that is left out reads as zeros.
struct Tensor {
  View view;
  Shape shape;

  [[nodiscard]] float* data() const { return view.row<float>(0); }
  float& operator[](std::int64_t i) const {
    return view.row<float>(i / shape.channels)[i % shape.channels];
  }
  [[nodiscard]] std::vector<float> values() const {
    std::vector<float> all(shape.size());
    for (std::int64_t i = 0; view && i < shape.size(); ++i) all[i] = (*this)[i];
    return all;
  }
};

Tensor flat(const void* data, const Shape& shape) { return {packed(data, shape), shape}; }
Tensor flat(const void* data, std::int64_t count) { return flat(data, row_of(count)); }

/// `gradient`, less `addend`, should be the objective's gradient with respect to `variable`.
struct Claim {
  Tensor variable;
  View gradient;
  View addend;
};

/// Each overload of `check` sets up the forward op that its gradient op belongs to.
class GradientCheck {
 public:
  explicit GradientCheck(Stream& stream) : stream_(stream) {}

  [[nodiscard]] int claims_checked() const { return claims_checked_; }

  void check(const op::ConvolutionInputGradient& op) {
    const Tensor x = fresh(op.shape.input);
    const Tensor y = fresh(op.shape.output());
    const View dx = packed(op.dx, x.shape);
    expect(op, {op::Convolution{op.shape, x.data(), op.weights, y.data()}}, y,
           packed(op.dy, y.shape), {{x, dx, op.accumulate ? dx : View{}}});
  }

  void check(const op::ConvolutionWeightGradient& op) {
    const Tensor weights = fresh(row_of(op.shape.weight_count()));
    const Tensor y = fresh(op.shape.output());
    expect(op, {op::Convolution{op.shape, op.x, weights.data(), y.data()}}, y,
           packed(op.dy, y.shape), {{weights, packed(op.dweights, weights.shape)}});
  }

  void check(const op::DepthwiseInputGradient& op) {
    const Tensor x = fresh(op.input);
    const Tensor y = slid(op.input, op::depthwise_window(op.stride));
    expect(op, {op::Depthwise{op.input, op.stride, kF32, x.view, op.weights, y.view}}, y, op.dy,
           {{x, op.dx, op.addend}});
  }

  void check(const op::DepthwiseWeightGradient& op) {
    const Tensor weights = fresh({1, 3, 3, op.input.channels});
    const Tensor y = slid(op.input, op::depthwise_window(op.stride));
    expect(op, {op::Depthwise{op.input, op.stride, kF32, op.x, weights.data(), y.view}}, y, op.dy,
           {{weights, packed(op.dweights, weights.shape)}});
  }

  void check(const op::NormaliseGradient& op) {
    const Shape channels = row_of(op.shape.channels);
    const Tensor mean = fresh(channels);
    const Tensor variance = fresh(channels);
    const Tensor y = fresh(op.shape);
    const op::NormTerms terms{mean.data(), variance.data(), op.terms.gamma, op.terms.beta,
                              op.terms.epsilon};
    std::vector<Claim> claims{{{op.x, op.shape}, op.dx, op.addend},
                              {flat(terms.gamma, channels), packed(op.dgamma, channels)},
                              {flat(terms.beta, channels), packed(op.dbeta, channels)}};
    View residual;
    if (op.y) {
      stream_.run(op::Normalise{op.shape, kF32, op.x, op.terms, {}, Activation::none, y.view});
      const Tensor sum = before_activation({op.y, op.shape}, op.activation);
      for (std::int64_t i = 0; i < op.shape.size(); ++i) sum[i] -= y[i];
      residual = sum.view;
      claims.push_back({sum, op.dresidual});
    }
    expect(op,
           {op::Moments{op.shape, kF32, op.x, mean.data(), variance.data()},
            op::Normalise{op.shape, kF32, op.x, terms, residual, op.activation, y.view}},
           y, op.dy, claims);
  }

  /// The case's statistics are not those of its x, so true ones take their place.
  void check(op::GroupNormGradient op) {
    const Shape channels = row_of(op.shape.channels);
    const Tensor beta = zeros(channels);
    const Tensor y = zeros(op.shape);
    const Tensor residual = zeros(op.shape);
    const Tensor statistics = zeros(row_of(2 * op.shape.batch * op.groups));
    op::GroupNorm forward{
        op.shape, kF32,          op.groups,        op.x,   op.gamma,         beta.data(),
        0.1F,     residual.view, Activation::none, y.view, statistics.data()};
    stream_.run(forward);
    if (op.y) {
      const Tensor sum = before_activation({op.y, op.shape}, op.activation);
      for (std::int64_t i = 0; i < op.shape.size(); ++i) residual[i] = sum[i] - y[i];
    }
    forward.activation = op.activation;
    op.statistics = statistics.data();
    std::vector<Claim> claims{{{op.x, op.shape}, op.dx, op.addend},
                              {flat(op.gamma, op.shape.channels), packed(op.dgamma, channels)},
                              {beta, packed(op.dbeta, channels)}};
    if (op.dresidual) claims.push_back({residual, op.dresidual});
    expect(op, {forward}, y, op.dy, claims);
  }

  void check(const op::CombineGradient& op) {
    const Tensor x = op.y ? before_activation({op.y, op.shape}, op.activation) : fresh(op.shape);
    const Tensor bias = zeros(row_of(op.shape.channels));
    const Tensor y = fresh(op.shape);
    std::vector<Claim> claims;
    if (op.dx) claims.push_back({x, op.dx, op.addend});
    if (op.dbias != nullptr) claims.push_back({bias, packed(op.dbias, bias.shape)});
    expect(op, {op::Combine{op.shape, kF32, x.view, bias.data(), {}, op.activation, y.view}}, y,
           op.dy, claims);
  }

  /// The inputs keep clear of the hard curves' kinks at 3 and -3.
  void check(const op::ActivateGradient& op) {
    const Tensor x{op.x, op.shape};
    for (std::int64_t i = 0; i < op.shape.size(); ++i)
      x[i] = std::round(4 * std::clamp(x[i], -8.0F, 8.0F)) / 4 + 0.125F;
    const Tensor y = fresh(op.shape);
    expect(op, {op::Activate{op.shape, kF32, op.curve, op.x, y.view}}, y, op.dy,
           {{x, op.dx, op.addend}});
  }

  void check(const op::ScaleGradient& op) {
    const Shape factors = row_of((op.by_image ? op.shape.batch : 1) * op.shape.channels);
    const Tensor y = fresh(op.shape);
    std::vector<Claim> claims;
    if (op.dx) claims.push_back({{op.x, op.shape}, op.dx, op.addend});
    if (op.dfactors != nullptr)
      claims.push_back({flat(op.factors, factors), packed(op.dfactors, factors)});
    expect(op, {op::Scale{op.shape, kF32, op.by_image, op.x, op.factors, y.view}}, y, op.dy,
           claims);
  }

  /// The winners are the forward op's, among values too far apart for a step to change them.
  void check(const op::MaxPoolGradient& op) {
    const Tensor x = zeros(op.input);
    for (std::int64_t i = 0; i < op.input.size(); ++i) {
      const auto row = static_cast<int>(i / op.input.channels);
      const int place = row / op.input.width % op.input.height % 3 * 3 + row % op.input.width % 3;
      x[i] = static_cast<float>(9 * key_.below(4, i) + place) / 32;
    }
    const Tensor y = slid(op.input, op.window);
    auto* winners = const_cast<std::uint8_t*>(op.winners);
    const op::MaxPool forward{op.input, op.window, kF32, x.view, y.view, winners};
    stream_.run(forward);
    expect(op, {forward}, y, op.dy, {{x, op.dx, op.addend}});
  }

  void check(const op::AveragePoolGradient& op) {
    const Tensor x = fresh(op.input);
    const Tensor y = slid(op.input, op.window);
    expect(op, {op::AveragePool{op.input, op.window, kF32, x.view, y.view}}, y, op.dy,
           {{x, op.dx, op.addend}});
  }

  void check(const op::GlobalPoolGradient& op) {
    const Tensor x = fresh(op.input);
    const Tensor y = fresh({op.input.batch, 1, 1, op.input.channels});
    expect(op, {op::GlobalPool{op.input, kF32, x.view, y.data()}}, y, packed(op.dy, y.shape),
           {{x, op.dx, op.addend}});
  }

  void check(const op::Dropout& op) {
    const Tensor x = fresh(row_of(op.count));
    const Tensor y = fresh(x.shape);
    expect(op,
           {op::Dropout{op.count, op.rate, op.layer, op.feed, x.data(), y.data(), nullptr,
                        op.given_mask}},
           y, packed(op.x, x.shape), {{x, packed(op.y, x.shape)}});
  }

  void check(const op::Loss& op) {
    if (op.dlogits == nullptr) return;
    const Tensor logits = flat(op.logits, std::int64_t{op.batch} * op.outputs);
    const auto mean_loss = [&] {
      op.feed->loss_sum = 0;
      stream_.run(op);
      return op.feed->loss_sum / op.batch;
    };
    expect(op, mean_loss, {{logits, packed(op.dlogits, logits.shape)}});
  }

  template <class OtherOp>
  void check(const OtherOp& op) {
    EXPECT_FALSE(name_of(op).ends_with("gradient")) << "this op needs a check here";
  }

 private:
  Tensor zeros(const Shape& shape) {
    return flat(storage_.emplace_back(shape.size()).data(), shape);
  }

  Tensor fresh(const Shape& shape) {
    const Tensor tensor = zeros(shape);
    const RandomKey key = key_.with(std::ssize(storage_));
    for (std::int64_t i = 0; i < shape.size(); ++i) tensor.data()[i] = 2 * key.uniform(i) - 1;
    return tensor;
  }

  Tensor slid(const Shape& input, const Window& window) {
    return zeros(window.output(input, input.channels));
  }

  /// What the activation turns into y, well beyond any kink that y lies on.
  Tensor before_activation(const Tensor& y, Activation activation) {
    const Tensor x = zeros(y.shape);
    for (std::int64_t i = 0; i < y.shape.size(); ++i) {
      x[i] = y[i];
      if (activation != Activation::none && y[i] == 0) x[i] = -1;
      if (activation == Activation::relu6 && y[i] == 6) x[i] = 7;
    }
    return x;
  }

  /// The objective is the inner product of y and dy.
  void expect(const Op& backward, const std::vector<Op>& forward, const Tensor& y, View dy,
              const std::vector<Claim>& claims) {
    const std::vector<float> weights = Tensor{dy, y.shape}.values();
    const auto objective = [&] {
      for (const Op& op : forward) stream_.run(op);
      double sum = 0;
      for (std::size_t i = 0; i < weights.size(); ++i) sum += double{weights[i]} * y.data()[i];
      return sum;
    };
    expect(backward, objective, claims);
  }

  void expect(const Op& backward, const std::function<double()>& objective,
              const std::vector<Claim>& claims) {
    std::vector<std::vector<float>> gradients;
    gradients.reserve(claims.size());
    for (const Claim& claim : claims) {
      gradients.push_back(Tensor{claim.addend, claim.variable.shape}.values());
    }
    stream_.run(backward);
    for (std::size_t c = 0; c < claims.size(); ++c) {
      const std::vector<float> sum = Tensor{claims[c].gradient, claims[c].variable.shape}.values();
      std::ranges::transform(sum, gradients[c], gradients[c].begin(), std::minus{});
    }
    for (std::size_t c = 0; c < claims.size(); ++c) {
      SCOPED_TRACE(c);
      expect_gradient(objective, claims[c].variable, gradients[c]);
    }
  }

  /// Along one random direction, where any error in the gradient shows at about its own norm.
  void expect_gradient(const std::function<double()>& objective, const Tensor& variable,
                       const std::vector<float>& gradient) {
    const std::vector<float> start = variable.values();
    const std::vector<float> direction = fresh(variable.shape).values();
    const auto at = [&](float step) {
      for (std::int64_t i = 0; i < std::ssize(start); ++i) {
        variable[i] = start[i] + step * direction[i];
      }
      return objective();
    };
    const double slope = (at(kStep) - at(-kStep)) / (2 * kStep);
    at(0);
    const double norm =
        std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0), slope,
                3e-3 * norm + 1e-6);
    ++claims_checked_;
  }

  Stream& stream_;
  RandomKey key_{11};
  std::deque<std::vector<float>> storage_;
  int claims_checked_ = 0;
};

TEST(Reference, GradientsMatchCentralDifferences) {
  const auto device = open_reference_device();
  const auto stream = device->open_stream();
  int claims = 0;
  for (const OpCase& op_case : op_cases()) {
    if (op_case.tier == Tier::benchmark || op_case.feeds_nan) continue;
    SCOPED_TRACE(op_case.name);
    const PreparedCase prepared = prepare(op_case, *stream);
    GradientCheck gradients(*stream);
    std::visit([&](const auto& op) { gradients.check(op); }, prepared.op);
    claims += gradients.claims_checked();
  }
  EXPECT_GT(claims, 500);
}

}  // namespace
}  // namespace fedbench
