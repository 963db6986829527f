// Batch normalisation, biases, sums and activations.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

constexpr float kEpsilon = 1e-3F;
constexpr Shape kSmall{2, 5, 3, 24};

/// An activation's derivative jumps at its kinks (0 and 6), where correct back ends may round to
/// different sides. So inputs lie within 1/64 of a grid, and kinks half-way between its points.
constexpr float kGrid = 0.125F;

Numbers near_grid(OperandMaker& maker, const Shape& shape, float low, float high) {
  Numbers values = maker.uniform(shape.size(), low / kGrid, high / kGrid);
  for (float& value : values) {
    const float point = std::floor(value);
    value = (point + (value - point - 0.5F) / 4) * kGrid;
  }
  return values;
}

/// A plausible output of the activation: exactly 0 or 6 where clamped, and else far from both.
View activated(OperandMaker& maker, const Shape& shape, Activation activation) {
  Numbers values = near_grid(maker, shape, -3, 8);
  for (float& value : values) {
    value += kGrid / 2;
    if (activation != Activation::none) value = std::max(value, 0.0F);
    if (activation == Activation::relu6) value = std::min(value, 6.0F);
  }
  return maker.input("y", shape, values);
}

struct NormInput {
  View x;
  op::NormTerms terms;
};

/// Makes x, its true moments, and a gamma (of either sign) and beta that put kinks off the grid.
NormInput norm_input(OperandMaker& maker, const Shape& shape) {
  const auto channels = static_cast<std::size_t>(shape.channels);
  const Numbers x = maker.rounded(near_grid(maker, shape, -1, 3));
  std::vector<double> sums(channels);
  std::vector<double> squares(channels);
  for (std::size_t i = 0; i < x.size(); ++i) {
    sums[i % channels] += x[i];
    squares[i % channels] += double{x[i]} * x[i];
  }
  const Numbers steps_to_six = maker.uniform(shape.channels, 12, 24);
  const Numbers steps_to_zero = maker.uniform(shape.channels, 2, 14);
  Numbers mean;
  Numbers variance;
  Numbers gamma;
  Numbers beta;
  for (std::size_t c = 0; c < channels; ++c) {
    const double centre = sums[c] / shape.rows();
    mean.push_back(static_cast<float>(centre));
    variance.push_back(static_cast<float>(squares[c] / shape.rows() - centre * centre));
    const float slope = (c % 3 == 1 ? -6.0F : 6.0F) / (std::floor(steps_to_six[c]) * kGrid);
    gamma.push_back(slope * std::sqrt(variance[c] + kEpsilon));
    beta.push_back(slope * (mean[c] - (std::floor(steps_to_zero[c]) + 0.5F) * kGrid));
  }
  return {maker.input("x", shape, x),
          {maker.input("mean", mean), maker.input("variance", variance),
           maker.input("gamma", gamma), maker.input("beta", beta), kEpsilon}};
}

/// The case of `make`'s op on an input of which every seventh value is NaN.
template <class Make>
OpCase nan_case(std::string name, Make make) {
  const auto with_nans = [make](OperandMaker& maker) {
    auto op = make(maker);
    Numbers values = maker.uniform(kSmall.size(), -8, 8);
    for (std::size_t i = 0; i < values.size(); i += 7)
      values[i] = std::numeric_limits<float>::quiet_NaN();
    op.x = maker.input("x", kSmall, values);
    return op;
  };
  return {.name = std::move(name), .make = with_nans, .feeds_nan = true};
}

op::Moments moments(OperandMaker& maker, const Shape& shape, const Numbers& x, double tolerance) {
  return {shape, maker.element(), maker.input("x", shape, x),
          maker.output<float>("mean", shape.channels, kFloatTolerance),
          maker.output<float>("variance", shape.channels, tolerance)};
}

void add_moments(CaseList& cases) {
  add_on_every_shape(
      cases, "moments/plain",
      [](OperandMaker& maker, const Shape& shape) {
        return moments(maker, shape, maker.uniform(shape.size(), -1, 3), kFloatTolerance);
      },
      Timed::yes);
  // In float32, the naive variance E[x^2] - E[x]^2 is several per cent out on this case.
  cases.push_back({.name = "moments/large_mean_small_variance", .make = [](OperandMaker& maker) {
                     const Shape shape{2, 31, 33, 16};
                     const float spread = maker.element() == Element::float32 ? 0.2F : 1.0F;
                     const Numbers x = maker.uniform(shape.size(), 100 - spread, 100 + spread);
                     return moments(maker, shape, x, 1e-3);
                   }});
}

struct NormVariant {
  std::string_view name;
  Activation activation;
  bool residual;
  bool running;   ///< Whether the forward op updates running statistics.
  Addend addend;  ///< Used by the gradient op.
  Timed timed = Timed::no;
};

constexpr auto kNormVariants = std::to_array<NormVariant>({
    {"plain", Activation::none, false, false, Addend::separate},
    {"relu", Activation::relu, false, true, Addend::none, Timed::yes},
    {"relu6", Activation::relu6, false, true, Addend::aliased},
    {"residual", Activation::none, true, true, Addend::aliased},
    {"residual_relu", Activation::relu, true, true, Addend::none, Timed::yes},
    {"residual_relu6", Activation::relu6, true, false, Addend::separate},
});

op::Normalise normalise(OperandMaker& maker, const Shape& shape, const NormVariant& variant) {
  const NormInput input = norm_input(maker, shape);
  const auto running = [&](const char* name) {
    if (!variant.running) return static_cast<float*>(nullptr);
    return maker.updated(name, maker.uniform(shape.channels, 0.5F, 1.5F), kFloatTolerance);
  };
  return {.shape = shape,
          .element = maker.element(),
          .x = input.x,
          .terms = input.terms,
          .residual = variant.residual ? maker.input("residual", shape) : View{},
          .activation = variant.activation,
          .y = maker.output("y", shape, maker.tolerance()),
          .running_mean = running("running_mean"),
          .running_variance = running("running_variance"),
          .momentum = 0.3F};
}

/// With `first` above 0, the earlier channels' moments are given, as in a DenseNet.
Op batch_norm(OperandMaker& maker, const Shape& shape, int first) {
  const auto moment = [&](const char* name) {
    return maker.updated(name, maker.uniform(shape.channels, 0.5F, 1.5F), kFloatTolerance);
  };
  return op::BatchNorm{
      {shape,
       maker.element(),
       maker.input("x", shape),
       {moment("mean"), moment("variance"), maker.input("gamma", maker.uniform(shape.channels)),
        maker.input("beta", maker.uniform(shape.channels)), 0.1F},
       maker.input("residual", shape),
       Activation::relu,
       maker.output("y", shape, maker.tolerance()),
       moment("running_mean"),
       moment("running_variance")},
      first};
}

Op fold_norm(OperandMaker& maker, int filters, int depth, bool depthwise) {
  const auto term = [&](const char* name, float low) {
    return maker.input(name, maker.uniform(filters, low, 2));
  };
  const Shape shape{1, 1, depth, filters};
  return op::FoldNorm{
      filters,
      depth,
      depthwise,
      maker.input("weights", maker.uniform(shape.size())),
      {term("mean", -2), term("variance", 0), term("gamma", -2), term("beta", -2), kEpsilon},
      maker.element(),
      maker.output("folded", shape, maker.tolerance()).data,
      maker.output<float>("bias", filters, kFloatTolerance)};
}

void add_fused_norms(CaseList& cases) {
  add_on_every_shape(
      cases, "batch_norm/whole",
      [](OperandMaker& maker, const Shape& shape) { return batch_norm(maker, shape, 0); },
      Timed::yes);
  const auto add = [&](const char* name, Tier tier, auto* make, auto... arguments) {
    cases.push_back(
        {name, tier, false, [=](OperandMaker& maker) { return make(maker, arguments...); }});
  };
  add("batch_norm/last_32_of_168", Tier::quick, batch_norm, Shape{2, 13, 11, 168}, 136);
  add("batch_norm/16x14x14x256", Tier::benchmark, batch_norm, Shape{16, 14, 14, 256}, 0);
  add("fold_norm/filters", Tier::quick, fold_norm, 24, 27, false);
  add("fold_norm/depthwise", Tier::quick, fold_norm, 40, 9, true);
  add("fold_norm/512x4608", Tier::benchmark, fold_norm, 512, 4608, false);
}

Op normalise_gradient(OperandMaker& maker, const Shape& shape, const NormVariant& variant) {
  const NormInput input = norm_input(maker, shape);
  const Sum dx = maker.sum("dx", shape, variant.addend);
  return op::NormaliseGradient{
      .shape = shape,
      .element = maker.element(),
      .x = input.x,
      .terms = input.terms,
      .activation = variant.activation,
      .y = variant.residual ? activated(maker, shape, variant.activation) : View{},
      .dy = maker.input("dy", shape),
      .addend = dx.addend,
      .dx = dx.result,
      .dresidual = variant.residual ? maker.output("dresidual", shape, kExact) : View{},
      .dgamma = maker.output<float>("dgamma", shape.channels, kFloatTolerance),
      .dbeta = maker.output<float>("dbeta", shape.channels, kFloatTolerance)};
}

/// Its mean is far from 0, which a variance from plain sums of squares would not survive.
Op group_norm(OperandMaker& maker, const Shape& shape, const NormVariant& variant, int groups) {
  return op::GroupNorm{
      .shape = shape,
      .element = maker.element(),
      .groups = groups,
      .x = maker.input("x", shape, maker.uniform(shape.size(), 7, 9)),
      .gamma = maker.input("gamma", maker.uniform(shape.channels, -2, 2)),
      .beta = maker.input("beta", maker.uniform(shape.channels)),
      .epsilon = 0.01F,
      .residual = variant.residual ? maker.input("residual", shape) : View{},
      .activation = variant.activation,
      .y = maker.output("y", shape, maker.tolerance()),
      .statistics = maker.output<float>("statistics", shape.batch * groups * 2, kFloatTolerance)};
}

Op group_norm_gradient(OperandMaker& maker, const Shape& shape, const NormVariant& variant,
                       int groups) {
  const bool is_activated = variant.activation != Activation::none;
  const Sum dx = maker.sum("dx", shape, variant.addend);
  return op::GroupNormGradient{
      .shape = shape,
      .element = maker.element(),
      .groups = groups,
      .x = maker.input("x", shape),
      .gamma = maker.input("gamma", maker.uniform(shape.channels, -2, 2)),
      .statistics = maker.input("statistics", maker.uniform(shape.batch * groups * 2, 0.2F, 1)),
      .activation = variant.activation,
      .y = is_activated ? activated(maker, shape, variant.activation) : View{},
      .dy = maker.input("dy", shape),
      .addend = dx.addend,
      .dx = dx.result,
      .dresidual = variant.residual ? maker.output("dresidual", shape, kExact) : View{},
      .dgamma = maker.output<float>("dgamma", shape.channels, kFloatTolerance),
      .dbeta = maker.output<float>("dbeta", shape.channels, kFloatTolerance)};
}

struct CombineVariant {
  std::string_view name;
  Activation activation;
  bool bias;
  Addend addend;
  Timed timed = Timed::no;
};

constexpr auto kCombineVariants = std::to_array<CombineVariant>({
    {"copy", Activation::none, false, Addend::none, Timed::yes},
    {"aliased", Activation::none, false, Addend::aliased},
    {"relu_addend", Activation::relu, false, Addend::separate},
    {"bias_relu", Activation::relu, true, Addend::none, Timed::yes},
    {"bias_relu6_aliased", Activation::relu6, true, Addend::aliased},
});

const float* bias(OperandMaker& maker, const Shape& shape) {
  return maker.input("bias", maker.uniform(shape.channels));
}

op::Combine combine(OperandMaker& maker, const Shape& shape, const CombineVariant& variant) {
  const Sum y = maker.sum("y", shape, variant.addend);
  return {.shape = shape,
          .element = maker.element(),
          .x = maker.input("x", shape, maker.uniform(shape.size(), -4, 8)),
          .bias = variant.bias ? bias(maker, shape) : nullptr,
          .addend = y.addend,
          .activation = variant.activation,
          .y = y.result};
}

Op combine_onto_x(OperandMaker& maker, const Shape& shape, const CombineVariant& variant) {
  const View x = maker.updated("x", shape, maker.tolerance());
  return op::Combine{shape,
                     maker.element(),
                     x,
                     variant.bias ? bias(maker, shape) : nullptr,
                     variant.addend == Addend::none ? View{} : maker.input("addend", shape),
                     variant.activation,
                     x};
}

Op combine_in_place(OperandMaker& maker, const Shape& shape) {
  return combine_onto_x(maker, shape, {"", Activation::relu, true, Addend::none});
}

Op combine_gradient(OperandMaker& maker, const Shape& shape, Activation activation, const Sum& dx,
                    bool with_bias) {
  return op::CombineGradient{
      .shape = shape,
      .element = maker.element(),
      .y = activation == Activation::none ? View{} : activated(maker, shape, activation),
      .activation = activation,
      .dy = maker.input("dy", shape),
      .addend = dx.addend,
      .dx = dx.result,
      .dbias = with_bias ? maker.output<float>("dbias", shape.channels, kFloatTolerance) : nullptr};
}

void add_norms(CaseList& cases, const NormVariant& variant) {
  add_on_every_shape(
      cases, fmt::format("normalise/{}", variant.name),
      [=](auto& maker, const Shape& shape) { return normalise(maker, shape, variant); },
      variant.timed);
  add_on_every_shape(
      cases, fmt::format("normalise_gradient/{}", variant.name),
      [=](auto& maker, const Shape& shape) { return normalise_gradient(maker, shape, variant); },
      variant.timed);
  // A group norm has no path of its own for any variant, so half of them cover it.
  if (variant.timed == Timed::yes || variant.name == "plain") {
    add_on_every_shape(
        cases, fmt::format("group_norm/{}", variant.name),
        [=](auto& maker, const Shape& shape) {
          return group_norm(maker, shape, variant, std::gcd(shape.channels, 4));
        },
        variant.timed);
    add_on_every_shape(
        cases, fmt::format("group_norm_gradient/{}", variant.name),
        [=](auto& maker, const Shape& shape) {
          return group_norm_gradient(maker, shape, variant, std::gcd(shape.channels, 4));
        },
        variant.timed);
  }
  cases.push_back(nan_case(fmt::format("normalise/{}_nan", variant.name),
                           [=](OperandMaker& maker) { return normalise(maker, kSmall, variant); }));
}

void add_layer_norms(CaseList& cases, const NormVariant& variant) {
  for (const Shape& shape : {Shape{21, 1, 1, 96}, Shape{300, 1, 1, 21}}) {
    for (const bool forward : {true, false}) {
      cases.push_back({fmt::format("group_norm{}/layer_{}_c{}", forward ? "" : "_gradient",
                                   variant.name, shape.channels),
                       variant.name == "plain" ? Tier::quick : Tier::thorough,
                       shape.channels % 8 != 0, [=](OperandMaker& maker) {
                         maker.use(Layout::sliced);
                         return (forward ? group_norm : group_norm_gradient)(maker, shape, variant,
                                                                             1);
                       }});
    }
  }
}

void add_combines(CaseList& cases, const CombineVariant& variant) {
  add_on_every_shape(
      cases, fmt::format("combine/{}", variant.name),
      [=](auto& maker, const Shape& shape) { return combine(maker, shape, variant); },
      variant.timed);
  add_on_every_shape(
      cases, fmt::format("combine_gradient/{}", variant.name),
      [=](OperandMaker& maker, const Shape& shape) {
        const Sum dx = maker.sum("dx", shape, variant.addend);
        return combine_gradient(maker, shape, variant.activation, dx, variant.bias);
      },
      variant.timed);
  cases.push_back(nan_case(fmt::format("combine/{}_nan", variant.name),
                           [=](OperandMaker& maker) { return combine(maker, kSmall, variant); }));
}

OpCase like(const op::Moments& op) {
  return shaped_case(op, op.shape, "", {{"x", op.x}}, [=](OperandMaker& maker) {
    return moments(maker, op.shape, maker.uniform(op.shape.size(), -1, 3), kFloatTolerance);
  });
}

OpCase like(const op::Normalise& op) {
  const NormVariant variant{"", op.activation, static_cast<bool>(op.residual),
                            op.running_mean != nullptr, Addend::none};
  const std::string traits = fmt::format("{}{}{}", variant.residual ? "_residual" : "",
                                         text_of(op.activation), variant.running ? "" : "_frozen");
  return shaped_case(op, op.shape, traits, {{"x", op.x}, {"residual", op.residual}, {"y", op.y}},
                     [=](OperandMaker& maker) { return normalise(maker, op.shape, variant); });
}

OpCase like(const op::BatchNorm& op) {
  const op::Normalise& of = op.normalise;
  return shaped_case(op, of.shape, fmt::format("_from{}", op.first_measured),
                     {{"x", of.x}, {"y", of.y}}, [=](OperandMaker& maker) {
                       return batch_norm(maker, op.normalise.shape, op.first_measured);
                     });
}

OpCase like(const op::NormaliseGradient& op) {
  const NormVariant variant{"", op.activation, static_cast<bool>(op.y), false,
                            addend_of(op.addend, op.dx)};
  const std::string traits = fmt::format("{}{}{}", variant.residual ? "_residual" : "",
                                         text_of(op.activation), text_of(variant.addend));
  return shaped_case(
      op, op.shape, traits,
      {{"x", op.x},
       {"y", op.y},
       {"dy", op.dy},
       {"addend", op.addend},
       {"dx", op.dx},
       {"dresidual", op.dresidual}},
      [=](OperandMaker& maker) { return normalise_gradient(maker, op.shape, variant); });
}

OpCase like(const op::GroupNorm& op) {
  const NormVariant variant{"", op.activation, static_cast<bool>(op.residual), false, Addend::none};
  return shaped_case(op, op.shape,
                     fmt::format("_groups{}{}{}", op.groups, variant.residual ? "_residual" : "",
                                 text_of(op.activation)),
                     {{"x", op.x}, {"y", op.y}}, [=](OperandMaker& maker) {
                       return group_norm(maker, op.shape, variant, op.groups);
                     });
}

OpCase like(const op::GroupNormGradient& op) {
  const NormVariant variant{"", op.activation, static_cast<bool>(op.dresidual), false,
                            addend_of(op.addend, op.dx)};
  return shaped_case(op, op.shape,
                     fmt::format("_groups{}{}{}{}", op.groups, variant.residual ? "_residual" : "",
                                 text_of(op.activation), text_of(variant.addend)),
                     {{"x", op.x}, {"dy", op.dy}, {"dx", op.dx}}, [=](OperandMaker& maker) {
                       return group_norm_gradient(maker, op.shape, variant, op.groups);
                     });
}

OpCase like(const op::Combine& op) {
  const CombineVariant variant{"", op.activation, op.bias != nullptr, addend_of(op.addend, op.y)};
  const bool in_place = op.x.data == op.y.data;
  const std::string traits =
      fmt::format("{}{}{}{}", variant.bias ? "_bias" : "", text_of(op.activation),
                  text_of(variant.addend), in_place ? "_in_place" : "");
  return shaped_case(op, op.shape, traits, {{"x", op.x}, {"addend", op.addend}, {"y", op.y}},
                     [=](OperandMaker& maker) {
                       return in_place ? combine_onto_x(maker, op.shape, variant)
                                       : Op(combine(maker, op.shape, variant));
                     });
}

OpCase like(const op::CombineGradient& op) {
  const Addend addend = addend_of(op.addend, op.dx);
  const bool with_bias = op.dbias != nullptr;
  const std::string traits =
      fmt::format("{}{}{}{}", with_bias ? "_bias" : "", op.dx ? "" : "_alone",
                  text_of(op.activation), text_of(addend));
  return shaped_case(op, op.shape, traits,
                     {{"y", op.y}, {"dy", op.dy}, {"addend", op.addend}, {"dx", op.dx}},
                     [=](OperandMaker& maker) {
                       const Sum dx = op.dx ? maker.sum("dx", op.shape, addend) : Sum{};
                       return combine_gradient(maker, op.shape, op.activation, dx, with_bias);
                     });
}

}  // namespace

std::optional<OpCase> channelwise_case_like(const Op& op) {
  return case_if<op::Moments, op::Normalise, op::BatchNorm, op::NormaliseGradient, op::GroupNorm,
                 op::GroupNormGradient, op::Combine, op::CombineGradient>(
      op, [](const auto& typed) { return like(typed); });
}

void add_channelwise_cases(CaseList& cases) {
  add_moments(cases);
  add_fused_norms(cases);
  for (const NormVariant& variant : kNormVariants) {
    add_norms(cases, variant);
    add_layer_norms(cases, variant);
  }
  for (const CombineVariant& variant : kCombineVariants) add_combines(cases, variant);
  add_on_every_shape(cases, "combine/in_place", combine_in_place);
  add_on_every_shape(cases, "combine_gradient/bias_alone", [](auto& maker, const Shape& shape) {
    return combine_gradient(maker, shape, Activation::none, {}, true);
  });
}

}  // namespace fedbench
