// Smooth activations, and products with a factor for each channel.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

/// Inputs from -8 to 8, a few far beyond, and none near the kinks at -3 and 3.
Numbers curve_inputs(OperandMaker& maker, const Shape& shape) {
  Numbers values = maker.uniform(shape.size(), -8, 8);
  for (float& value : values) value = std::abs(std::abs(value) - 3) < 0.1F ? 0 : value;
  for (std::size_t i = 5; i < values.size(); i += 37) values[i] = -200;
  return values;
}

op::Activate curve_op(OperandMaker& maker, const Shape& shape, Curve curve, const Numbers& x) {
  return {shape, maker.element(), curve, maker.input("x", shape, x),
          maker.output("y", shape, maker.tolerance())};
}

Op curve_gradient(OperandMaker& maker, const Shape& shape, Curve curve, Addend addend) {
  const Sum dx = maker.sum("dx", shape, addend);
  return op::ActivateGradient{shape,
                              maker.element(),
                              curve,
                              maker.input("x", shape, curve_inputs(maker, shape)),
                              maker.input("dy", shape),
                              dx.addend,
                              dx.result};
}

/// The curves share their loops, so only `silu` takes every shape.
void add_curve(CaseList& cases, Curve curve, std::string_view name) {
  const Addend addend = kAddendVariants.at(static_cast<std::size_t>(curve) % 3).addend;
  const auto add = [&](std::string_view op, const MakeWithViews& make) {
    const std::string stem = fmt::format("{}/{}", op, name);
    if (curve == Curve::silu) return add_on_every_shape(cases, stem, make, Timed::yes);
    cases.push_back({stem + "_c24", Tier::quick, false,
                     [=](OperandMaker& maker) { return make(maker, {3, 7, 5, 24}); }});
    cases.push_back({stem + "_c21", Tier::thorough, true,
                     [=](OperandMaker& maker) { return make(maker, {2, 3, 5, 21}); }});
  };
  add("activate", [=](OperandMaker& maker, const Shape& shape) {
    return curve_op(maker, shape, curve, curve_inputs(maker, shape));
  });
  add("activate_gradient", [=](OperandMaker& maker, const Shape& shape) {
    return curve_gradient(maker, shape, curve, addend);
  });
  cases.push_back({.name = fmt::format("activate/{}_nan", name),
                   .make =
                       [=](OperandMaker& maker) {
                         Numbers x = maker.uniform(48);
                         x[3] = x[40] = std::numeric_limits<float>::quiet_NaN();
                         return curve_op(maker, {2, 1, 1, 24}, curve, x);
                       },
                   .feeds_nan = true});
}

int factors_in(const Shape& shape, bool by_image) {
  return (by_image ? shape.batch : 1) * shape.channels;
}

Op scale_op(OperandMaker& maker, const Shape& shape, bool by_image) {
  return op::Scale{shape,
                   maker.element(),
                   by_image,
                   maker.input("x", shape),
                   maker.input("factors", maker.uniform(factors_in(shape, by_image))),
                   maker.output("y", shape, maker.tolerance())};
}

Op scale_gradient(OperandMaker& maker, const Shape& shape, bool by_image, Addend addend) {
  const Sum dx = maker.sum("dx", shape, addend);
  return op::ScaleGradient{
      shape,
      maker.element(),
      by_image,
      maker.input("x", shape),
      maker.input("factors", maker.uniform(factors_in(shape, by_image))),
      maker.input("dy", shape),
      dx.addend,
      dx.result,
      maker.output<float>("dfactors", factors_in(shape, by_image), kFloatTolerance)};
}

void add_scales(CaseList& cases, std::string_view name, bool by_image, Addend addend) {
  const Timed timed = by_image ? Timed::yes : Timed::no;
  add_on_every_shape(
      cases, fmt::format("scale/{}", name),
      [=](OperandMaker& maker, const Shape& shape) { return scale_op(maker, shape, by_image); },
      timed);
  add_on_every_shape(
      cases, fmt::format("scale_gradient/{}", name),
      [=](OperandMaker& maker, const Shape& shape) {
        return scale_gradient(maker, shape, by_image, addend);
      },
      timed);
}

std::string curve_text(Curve curve) {
  return fmt::format("_{}", kCurveNames.at(static_cast<std::size_t>(curve)));
}

OpCase like(const op::Activate& op) {
  return shaped_case(op, op.shape, curve_text(op.curve), {{"x", op.x}, {"y", op.y}},
                     [=](OperandMaker& maker) {
                       return curve_op(maker, op.shape, op.curve, curve_inputs(maker, op.shape));
                     });
}

OpCase like(const op::ActivateGradient& op) {
  const Addend addend = addend_of(op.addend, op.dx);
  return shaped_case(op, op.shape, curve_text(op.curve).append(text_of(addend)),
                     {{"x", op.x}, {"dy", op.dy}, {"dx", op.dx}}, [=](OperandMaker& maker) {
                       return curve_gradient(maker, op.shape, op.curve, addend);
                     });
}

OpCase like(const op::Scale& op) {
  return shaped_case(op, op.shape, op.by_image ? "_by_image" : "", {{"x", op.x}, {"y", op.y}},
                     [=](OperandMaker& maker) { return scale_op(maker, op.shape, op.by_image); });
}

OpCase like(const op::ScaleGradient& op) {
  const Addend addend = addend_of(op.addend, op.dx);
  return shaped_case(
      op, op.shape, std::string(op.by_image ? "_by_image" : "").append(text_of(addend)),
      {{"x", op.x}, {"dy", op.dy}, {"dx", op.dx}},
      [=](OperandMaker& maker) { return scale_gradient(maker, op.shape, op.by_image, addend); });
}

}  // namespace

std::optional<OpCase> gate_case_like(const Op& op) {
  return case_if<op::Activate, op::ActivateGradient, op::Scale, op::ScaleGradient>(
      op, [](const auto& typed) { return like(typed); });
}

void add_gate_cases(CaseList& cases) {
  for (std::size_t curve = 0; curve < kCurveNames.size(); ++curve)
    add_curve(cases, static_cast<Curve>(curve), kCurveNames.at(curve));
  add_scales(cases, "by_image", true, Addend::none);
  add_scales(cases, "shared", false, Addend::aliased);
}

}  // namespace fedbench
