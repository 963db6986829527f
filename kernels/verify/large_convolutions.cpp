#include "kernels/verify/large_convolutions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

using Pass = ConvolutionPass;

/// An image's scale factor. The period is prime, so that no blocking of the batch sees only one.
float factor_of(int image) { return std::array{1.0F, -2.0F, 0.5F, -1.0F, 2.0F}.at(image % 5); }

Numbers scaled_images(OperandMaker& maker, const Shape& shape, bool inverse = false,
                      bool sparse = false) {
  const std::int64_t size = shape.size() / shape.batch;
  Numbers values = output_gradients(maker, size, sparse);
  values.resize(shape.size());
  for (int image = 1; image < shape.batch; ++image) {
    const float factor = inverse ? 1 / factor_of(image) : factor_of(image);
    for (std::int64_t i = 0; i < size; ++i) values[image * size + i] = factor * values[i];
  }
  return values;
}

Op make(OperandMaker& maker, Pass pass, ConvolutionShape shape, bool sparse) {
  shape.element = maker.element();
  const double tolerance = convolution_tolerance(maker.precision());
  const auto x = [&] {
    return maker.input("x", shape.input, scaled_images(maker, shape.input)).data;
  };
  const auto dy = [&](bool inverse) {
    return maker.input("dy", shape.output(), scaled_images(maker, shape.output(), inverse, sparse))
        .data;
  };
  if (pass == Pass::weight_gradient) {
    // The factors of x and dy cancel, so every image adds the same gradient.
    return op::ConvolutionWeightGradient{
        shape, x(), dy(true),
        maker
            .output("dweights", weights_of(shape),
                    convolution_tolerance(maker.precision(), shape.output().rows()))
            .data,
        sparse};
  }
  const void* weights = maker.input("weights", weights_of(shape)).data;
  if (pass == Pass::forward) {
    return op::Convolution{shape, x(), weights, maker.output("y", shape.output(), tolerance).data};
  }
  const bool adds = pass == Pass::added_input_gradient;
  const View dx =
      adds ? maker.updated("dx", shape.input, scaled_images(maker, shape.input), tolerance)
           : maker.output("dx", shape.input, tolerance);
  return op::ConvolutionInputGradient{shape, dy(false), weights, dx.data, adds, sparse};
}

/// values[first + i] = factor * values[i], in host memory.
void scale_into(void* values, Element element, std::int64_t count, std::int64_t first,
                float factor) {
  auto* floats = static_cast<float*>(values);
  auto* halves = static_cast<Bfloat16*>(values);
  for (std::int64_t i = 0; i < count; ++i) {
    if (element == Element::float32) {
      floats[first + i] = factor * floats[i];
    } else {
      halves[first + i] = to_bfloat16(factor * to_float(halves[i]));
    }
  }
}

void spread_first_image(void* values, Element element, const Shape& shape) {
  const std::int64_t size = shape.size() / shape.batch;
  for (int image = 1; image < shape.batch; ++image) {
    scale_into(values, element, size, image * size, factor_of(image));
  }
}

void from_first_image(const Op& whole, Stream& oracle) {
  const auto run_first = [&oracle](auto op) {
    op.shape.input.batch = 1;
    oracle.run(op);
  };
  if (const auto* forward = std::get_if<op::Convolution>(&whole)) {
    run_first(*forward);
    spread_first_image(forward->y, forward->shape.element, forward->shape.output());
  } else if (const auto* backward = std::get_if<op::ConvolutionInputGradient>(&whole)) {
    run_first(*backward);
    spread_first_image(backward->dx, backward->shape.element, backward->shape.input);
  } else {
    const auto& op = std::get<op::ConvolutionWeightGradient>(whole);
    run_first(op);
    scale_into(op.dweights, op.shape.element, op.shape.weight_count(), 0,
               static_cast<float>(op.shape.input.batch));
  }
}

}  // namespace

Shape weights_of(const ConvolutionShape& shape) {
  return {shape.filters, shape.window.height, shape.window.width,
          shape.input.channels / shape.groups};
}

Numbers output_gradients(OperandMaker& maker, std::int64_t count, bool sparse) {
  Numbers values = maker.uniform(count);
  for (float& value : values) value = sparse && std::abs(value) < 0.75F ? 0 : value;
  return values;
}

OpCase large_convolution(Pass pass, const ConvolutionShape& shape, bool sparse) {
  constexpr std::array kOps{"convolution", "convolution_input_gradient",
                            "convolution_input_gradient", "convolution_weight_gradient"};
  std::string name = fmt::format("{}/{}_to_{}{}", kOps.at(static_cast<std::size_t>(pass)),
                                 text_of(shape.input), shape.filters, text_of(shape.window));
  if (shape.groups > 1) name += fmt::format("_groups{}", shape.groups);
  if (pass == Pass::added_input_gradient) name += "_accumulate";
  if (sparse) name += "_sparse";
  // A network's input may have three bfloat16 channels, but it has no input gradient.
  const bool is_image =
      shape.input.channels == 3 && (pass == Pass::forward || pass == Pass::weight_gradient);
  return {.name = name,
          .tier = Tier::benchmark,
          .float32_only = shape.filters % 8 != 0 || (shape.input.channels % 8 != 0 && !is_image),
          .make = [=](OperandMaker& maker) { return make(maker, pass, shape, sparse); },
          .shortcut = from_first_image};
}

std::optional<OpCase> large_convolution(Pass pass, std::span<const int> sizes) {
  constexpr double kMaxValues = 0x1p28;
  const std::size_t count = sizes.size();
  if (count < 4 || count == 6 || count == 9 || count > 10) return {};
  const auto at = [&](std::size_t index, int usual) {
    return index < count ? sizes[index] : usual;
  };
  const Shape input{sizes[0], sizes[1], sizes[2], sizes[3]};
  const Window window{at(5, 3), at(6, 3), at(7, 1), at(8, at(5, 3) / 2), at(9, at(6, 3) / 2)};
  const ConvolutionShape shape{input, at(4, input.channels), window};
  const double filters = shape.filters;
  if (window.pad_height >= window.height || window.pad_width >= window.width ||
      filters * window.height * window.width * input.channels > kMaxValues ||
      input.height + 2 * window.pad_height < window.height ||
      input.width + 2 * window.pad_width < window.width) {
    return {};
  }
  const Shape output = shape.output();
  if (filters * output.batch * output.height * output.width > kMaxValues) return {};
  return large_convolution(pass, shape);
}

}  // namespace fedbench
