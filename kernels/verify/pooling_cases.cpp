#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

struct NamedWindow {
  std::string_view name;
  Window window;
  Addend addend;  ///< Used by the gradient ops.
  Timed timed = Timed::no;
};

constexpr auto kWindows = std::to_array<NamedWindow>({
    {"3x3_stride2", {3, 3, 2, 1, 1}, Addend::none, Timed::yes},
    {"3x3_stride2_unpadded", {3, 3, 2}, Addend::aliased},
    {"3x3", {3, 3, 1, 1, 1}, Addend::separate},
    {"2x2_stride2", {2, 2, 2}, Addend::none, Timed::yes},
    {"2x3", {2, 3, 1, 0, 1}, Addend::aliased},
});

Shape pooled(const Shape& shape, const Window& window) {
  return window.output(shape, shape.channels);
}

op::MaxPool max_pool(OperandMaker& maker, const Shape& shape, const Window& window,
                     const Numbers& x, bool with_winners) {
  const Shape output = pooled(shape, window);
  return {shape,
          window,
          maker.element(),
          maker.input("x", shape, x),
          maker.output("y", output, kExact),
          with_winners ? maker.output<std::uint8_t>("winners", output.size(), kExact) : nullptr};
}

/// Inputs with many ties. Most are negative, so a kernel that pads with zeros fails.
Numbers tied(OperandMaker& maker, const Shape& shape) {
  Numbers values = maker.uniform(shape.size(), -9, 1);
  for (float& value : values) value = std::floor(value) / 4;
  return values;
}

/// Channel 0 is minus infinity throughout, and each other channel has one NaN.
Op max_pool_of_non_finite(OperandMaker& maker) {
  const Shape shape{2, 5, 5, 16};
  const std::size_t channels = shape.channels;
  Numbers x = maker.uniform(shape.size());
  for (std::size_t i = 0; i < x.size(); i += channels)
    x[i] = -std::numeric_limits<float>::infinity();
  for (std::size_t c = 1; c < channels; ++c) {
    x[3 * (c - 1) * channels + c] = std::numeric_limits<float>::quiet_NaN();
  }
  return max_pool(maker, shape, kWindows[0].window, x, true);
}

/// Picks an index along one axis of a window that is not over padding. `choice` is in [0, 1).
int place_inside(int start, int window, int extent, float choice) {
  const int first = std::max(0, -start);
  const int count = std::min(window, extent - start) - first;
  return first + static_cast<int>(choice * static_cast<float>(count));
}

std::vector<std::uint8_t> winners(OperandMaker& maker, const Shape& shape, const Window& window) {
  const Shape output = pooled(shape, window);
  const Numbers down = maker.uniform(output.size(), 0, 1);
  const Numbers across = maker.uniform(output.size(), 0, 1);
  std::vector<std::uint8_t> places(output.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto row = static_cast<int>(i / shape.channels);
    const int top = row / output.width % output.height * window.stride - window.pad_height;
    const int left = row % output.width * window.stride - window.pad_width;
    places[i] = place_inside(top, window.height, shape.height, down[i]) * window.width +
                place_inside(left, window.width, shape.width, across[i]);
  }
  return places;
}

Op max_pool_gradient(OperandMaker& maker, const Shape& shape, const Window& window, Addend addend) {
  const Sum dx = maker.sum("dx", shape, addend);
  return op::MaxPoolGradient{shape,
                             window,
                             maker.element(),
                             maker.input("dy", pooled(shape, window)),
                             maker.input("winners", winners(maker, shape, window)),
                             dx.addend,
                             dx.result};
}

op::AveragePool average_pool(OperandMaker& maker, const Shape& shape, const Window& window) {
  return op::AveragePool{shape, window, maker.element(), maker.input("x", shape),
                         maker.output("y", pooled(shape, window), maker.tolerance())};
}

Op normalised_pool(OperandMaker& maker, const Shape& shape, const Window& window) {
  const auto term = [&](const char* name, float low) {
    return maker.input(name, maker.uniform(shape.channels, low, 1));
  };
  return op::NormalisedPool{
      average_pool(maker, shape, window),
      {term("mean", -1), term("variance", 0.1F), term("gamma", -1), term("beta", 0), 1e-3F},
      Activation::relu};
}

Op average_pool_gradient(OperandMaker& maker, const Shape& shape, const Window& window,
                         Addend addend) {
  const Sum dx = maker.sum("dx", shape, addend);
  return op::AveragePoolGradient{shape,           window,
                                 maker.element(), maker.input("dy", pooled(shape, window)),
                                 dx.addend,       dx.result};
}

void add_window(CaseList& cases, const NamedWindow& test) {
  const Window window = test.window;
  const auto add = [&](std::string_view op, const MakeWithViews& make) {
    add_on_every_shape(cases, fmt::format("{}/{}", op, test.name), make, test.timed, window);
  };
  add("max_pool", [=](OperandMaker& maker, const Shape& shape) {
    return max_pool(maker, shape, window, tied(maker, shape), true);
  });
  add("max_pool_gradient", [=](OperandMaker& maker, const Shape& shape) {
    return max_pool_gradient(maker, shape, window, test.addend);
  });
  add("average_pool",
      [=](OperandMaker& maker, const Shape& shape) { return average_pool(maker, shape, window); });
  add("average_pool_gradient", [=](OperandMaker& maker, const Shape& shape) {
    return average_pool_gradient(maker, shape, window, test.addend);
  });
}

std::int64_t means_in(const Shape& shape) { return std::int64_t{shape.batch} * shape.channels; }

Op global_pool(OperandMaker& maker, const Shape& shape) {
  return op::GlobalPool{shape, maker.element(), maker.input("x", shape),
                        maker.output<float>("y", means_in(shape), kFloatTolerance)};
}

/// dy is scaled by the number of pixels, so that an addend cannot hide an error in dy / pixels.
Op global_pool_gradient(OperandMaker& maker, const Shape& shape, Addend addend) {
  const auto pixels = static_cast<float>(shape.height * shape.width);
  const Sum dx = maker.sum("dx", shape, addend);
  return op::GlobalPoolGradient{shape, maker.element(),
                                maker.input("dy", maker.uniform(means_in(shape), -pixels, pixels)),
                                dx.addend, dx.result};
}

OpCase like(const op::MaxPool& op) {
  const bool with_winners = op.winners != nullptr;
  return shaped_case(op, op.input, text_of(op.window) + (with_winners ? "" : "_no_winners"),
                     {{"x", op.x}, {"y", op.y}}, [=](OperandMaker& maker) {
                       return max_pool(maker, op.input, op.window, maker.uniform(op.input.size()),
                                       with_winners);
                     });
}

OpCase like(const op::MaxPoolGradient& op) {
  const Addend addend = addend_of(op.addend, op.dx);
  return shaped_case(
      op, op.input, text_of(op.window).append(text_of(addend)),
      {{"dy", op.dy}, {"addend", op.addend}, {"dx", op.dx}},
      [=](OperandMaker& maker) { return max_pool_gradient(maker, op.input, op.window, addend); });
}

OpCase like(const op::AveragePool& op) {
  return shaped_case(op, op.input, text_of(op.window), {{"x", op.x}, {"y", op.y}},
                     [=](OperandMaker& maker) { return average_pool(maker, op.input, op.window); });
}

OpCase like(const op::NormalisedPool& op) {
  return shaped_case(
      op, op.pool.input, text_of(op.pool.window), {{"x", op.pool.x}, {"y", op.pool.y}},
      [=](OperandMaker& maker) { return normalised_pool(maker, op.pool.input, op.pool.window); });
}

OpCase like(const op::AveragePoolGradient& op) {
  const Addend addend = addend_of(op.addend, op.dx);
  return shaped_case(op, op.input, text_of(op.window).append(text_of(addend)),
                     {{"dy", op.dy}, {"addend", op.addend}, {"dx", op.dx}},
                     [=](OperandMaker& maker) {
                       return average_pool_gradient(maker, op.input, op.window, addend);
                     });
}

OpCase like(const op::GlobalPool& op) {
  return shaped_case(op, op.input, "", {{"x", op.x}},
                     [=](OperandMaker& maker) { return global_pool(maker, op.input); });
}

OpCase like(const op::GlobalPoolGradient& op) {
  const Addend addend = addend_of(op.addend, op.dx);
  return shaped_case(
      op, op.input, text_of(addend), {{"addend", op.addend}, {"dx", op.dx}},
      [=](OperandMaker& maker) { return global_pool_gradient(maker, op.input, addend); });
}

}  // namespace

std::optional<OpCase> pooling_case_like(const Op& op) {
  return case_if<op::MaxPool, op::MaxPoolGradient, op::AveragePool, op::NormalisedPool,
                 op::AveragePoolGradient, op::GlobalPool, op::GlobalPoolGradient>(
      op, [](const auto& typed) { return like(typed); });
}

void add_pooling_cases(CaseList& cases) {
  // Windows that tile a packed map, as in LeNet.
  for (const int channels : {1, 6, 19}) {
    cases.push_back({fmt::format("max_pool_gradient/2x2_tiling_c{}", channels), Tier::thorough,
                     true, [=](OperandMaker& maker) {
                       return max_pool_gradient(maker, {3, 4, 6, channels}, {2, 2, 2},
                                                Addend::none);
                     }});
  }
  for (const NamedWindow& test : kWindows) add_window(cases, test);
  add_on_every_shape(cases, "normalised_pool/2x2_stride2",
                     [](OperandMaker& maker, const Shape& shape) {
                       return normalised_pool(maker, shape, {2, 2, 2});
                     },
                     Timed::yes, {2, 2, 2});
  // A window of one pixel only pads with zeros.
  constexpr Window kPadding{1, 1, 1, 2, 1};
  constexpr Shape kPadded{2, 3, 4, 16};
  cases.push_back({.name = "average_pool/padding", .make = [=](OperandMaker& maker) {
                     return average_pool(maker, kPadded, kPadding);
                   }});
  cases.push_back({.name = "average_pool_gradient/padding", .make = [=](OperandMaker& maker) {
                     return average_pool_gradient(maker, kPadded, kPadding, Addend::none);
                   }});
  add_on_every_shape(cases, "max_pool/no_winners", [](OperandMaker& maker, const Shape& shape) {
    return max_pool(maker, shape, kWindows[0].window, maker.uniform(shape.size()), false);
  });
  cases.push_back(
      {.name = "max_pool/non_finite", .make = max_pool_of_non_finite, .feeds_nan = true});

  add_on_every_shape(cases, "global_pool/plain", global_pool, Timed::yes);
  for (const AddendVariant& variant : kAddendVariants) {
    add_on_every_shape(
        cases, fmt::format("global_pool_gradient/{}", variant.name),
        [=](auto& maker, const Shape& shape) {
          return global_pool_gradient(maker, shape, variant.addend);
        },
        variant.timed);
  }
}

}  // namespace fedbench
