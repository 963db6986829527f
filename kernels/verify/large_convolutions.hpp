// Convolutions at the sizes of real layers, where the reference would take minutes.
#pragma once

#include <optional>
#include <span>

#include "kernels/verify/convolution_tolerance.hpp"
#include "kernels/verify/op_cases.hpp"
#include "kernels/verify/operand_maker.hpp"

namespace fedbench {

enum class ConvolutionPass : std::uint8_t {
  forward,
  input_gradient,
  added_input_gradient,
  weight_gradient
};

/// The shape of the weights: [filters, height, width, channels of a group].
Shape weights_of(const ConvolutionShape& shape);
/// Seeded values of dy. If `sparse`, three in four are zero.
Numbers output_gradients(OperandMaker& maker, std::int64_t count, bool sparse);

/// Each image is the first one times a signed power of two. The back end runs the whole batch and
/// every value is compared, but the reference works out one image and scales it. That cannot see a
/// kernel confuse two images that are a multiple of five apart.
OpCase large_convolution(ConvolutionPass pass, const ConvolutionShape& shape, bool sparse = false);

/// `sizes` is batch, height, width, channels and then, optionally, filters, the window's height and
/// width, its stride and its two paddings. The default is 3x3, padded to keep the size.
std::optional<OpCase> large_convolution(ConvolutionPass pass, std::span<const int> sizes);

}  // namespace fedbench
