// Convolutions and matrix products.
#include <fmt/format.h>

#include <algorithm>

#include "kernels/verify/case_list.hpp"
#include "kernels/verify/large_convolutions.hpp"

namespace fedbench {
namespace {

struct NamedConvolution {
  std::string_view name;
  ConvolutionShape shape;
  Tier tier = Tier::thorough;
  bool sparse = false;  ///< Only the gradients are run, with that hint.
};

constexpr Window k1x1{};
constexpr Window k3x3{3, 3, 1, 1, 1};
constexpr Window k1x7{1, 7, 1, 0, 3};
constexpr Window kStem{7, 7, 2, 3, 3};

constexpr auto kConvolutions = std::to_array<NamedConvolution>({
    {"3x3", {{2, 9, 7, 8}, 16, k3x3}, Tier::quick},
    {"3x3_stride2", {{2, 8, 11, 24}, 40, {3, 3, 2, 1, 1}}},
    {"3x3_stride2_unpadded", {{2, 8, 9, 16}, 8, {3, 3, 2}}},
    {"3x3_one_pixel", {{2, 1, 1, 24}, 16, k3x3}},
    {"3x3_many_rows", {{3, 37, 29, 8}, 8, k3x3}},
    {"2x3_many_rows_and_filters", {{1, 67, 63, 8}, 128, {2, 3, 1, 0, 1}}},
    // On the CPU these two take Winograd's method.
    {"3x3_tiled", {{3, 15, 18, 32}, 32, k3x3}},
    {"3x3_tiled_unpadded", {{1, 14, 21, 64}, 80, {3, 3, 1, 0, 0}}},
    {"3x3_sparse", {{2, 13, 35, 32}, 80, k3x3}, Tier::thorough, true},
    {"3x3_sparse_unpadded", {{2, 6, 7, 16}, 16, {3, 3}}, Tier::quick, true},
    {"1x1_deep_and_wide", {{1, 3, 5, 1048}, 328, k1x1}},
    // On the CPU these take Strassen's method: with odd images, with several blocks of terms and of
    // columns, with the phases of a stride, and in the weight gradient.
    {"1x1_halved", {{1, 3, 43, 1048}, 1112, k1x1}},
    {"1x1_stride2_halved", {{2, 23, 22, 360}, 376, {1, 1, 2}}},
    {"1x3_halved_gradient", {{2, 17, 16, 360}, 200, {1, 3, 1, 0, 1}}},
    {"3x3_stride3", {{2, 8, 10, 8}, 8, {3, 3, 3, 1, 1}}},
    {"3x3_odd_channels", {{1, 5, 4, 5}, 7, k3x3}},
    {"5x5", {{2, 6, 7, 8}, 16, {5, 5, 1, 2, 2}}},
    {"1x1", {{3, 5, 5, 40}, 24, k1x1}, Tier::quick},
    {"lenet_first", {{19, 12, 10, 1}, 6, {5, 5}}},
    {"lenet_second", {{9, 7, 13, 6}, 16, {5, 5}}},
    {"thin_one_pixel", {{2, 5, 5, 3}, 3, {5, 5}}},
    {"lenet_first_sparse", {{19, 12, 10, 1}, 6, {5, 5}}, Tier::thorough, true},
    {"lenet_second_sparse", {{9, 7, 13, 6}, 16, {5, 5}}, Tier::thorough, true},
    {"thin_odd_sparse", {{2, 23, 21, 3}, 7, {5, 5}}, Tier::thorough, true},
    {"1x1_stride2", {{2, 6, 7, 16}, 32, {1, 1, 2}}},
    {"1x1_single_row", {{1, 1, 1, 728}, 40, k1x1}},
    {"1x7", {{2, 6, 9, 16}, 24, k1x7}},
    {"7x1", {{2, 6, 9, 16}, 24, {7, 1, 1, 3, 0}}},
    {"grouped", {{2, 6, 5, 16}, 32, k3x3, 2}},
    {"one_channel_a_group", {{2, 7, 6, 16}, 16, {5, 5, 1, 2, 2}, 16}},
    {"one_channel_a_group_stride2", {{2, 18, 17, 21}, 21, {5, 5, 2, 2, 2}, 21}},
    {"one_channel_a_group_7x7", {{2, 9, 15, 24}, 24, {7, 7, 1, 3, 3}, 24}},
    {"one_channel_a_group_3x9", {{1, 8, 16, 8}, 8, {3, 9, 3, 0, 1}, 8}},
    {"stem_7x7", {{2, 17, 16, 3}, 8, kStem}},
    {"stem_3x3", {{2, 15, 15, 3}, 16, {3, 3, 2}}},
    {"stem_7x7_16x224x224x3_to_64", {{16, 224, 224, 3}, 64, kStem}, Tier::benchmark},
    {"3x3_16x56x56x64_to_64", {{16, 56, 56, 64}, 64, k3x3}, Tier::benchmark},
    {"1x1_16x14x14x1024_to_256", {{16, 14, 14, 1024}, 256, k1x1}, Tier::benchmark},
    {"1x7_16x12x12x192_to_192", {{16, 12, 12, 192}, 192, k1x7}, Tier::benchmark},
});

Op forward(OperandMaker& maker, const ConvolutionShape& shape, double tolerance, bool /*sparse*/) {
  return op::Convolution{shape, maker.input("x", shape.input).data,
                         maker.input("weights", weights_of(shape)).data,
                         maker.output("y", shape.output(), tolerance).data};
}

template <bool kAddend, bool kRelu>
Op forward_bias_relu(OperandMaker& maker, const ConvolutionShape& shape, double tolerance,
                     bool /*sparse*/) {
  return op::ConvolutionBiasRelu{std::get<op::Convolution>(forward(maker, shape, tolerance, false)),
                                 maker.input("bias", maker.uniform(shape.filters)),
                                 kAddend ? maker.input("addend", shape.output()).data : nullptr,
                                 kRelu};
}

const void* dy_of(OperandMaker& maker, const Shape& output, bool sparse) {
  return maker.input("dy", output, output_gradients(maker, output.size(), sparse)).data;
}

template <bool kAccumulate>
Op input_gradient(OperandMaker& maker, const ConvolutionShape& shape, double tolerance,
                  bool sparse) {
  const View dx = kAccumulate ? maker.updated("dx", shape.input, tolerance)
                              : maker.output("dx", shape.input, tolerance);
  return op::ConvolutionInputGradient{shape,
                                      dy_of(maker, shape.output(), sparse),
                                      maker.input("weights", weights_of(shape)).data,
                                      dx.data,
                                      kAccumulate,
                                      sparse};
}

Op weight_gradient(OperandMaker& maker, const ConvolutionShape& shape, double tolerance,
                   bool sparse) {
  return op::ConvolutionWeightGradient{
      shape, maker.input("x", shape.input).data, dy_of(maker, shape.output(), sparse),
      maker.output("dweights", weights_of(shape), tolerance).data, sparse};
}

void add_passes(CaseList& cases, const NamedConvolution& test) {
  const auto add = [&](std::string_view prefix, bool float32_only, auto* make,
                       std::optional<ConvolutionPass> pass) {
    cases.push_back({fmt::format("{}{}", prefix, test.name), test.tier, float32_only,
                     [make, test](OperandMaker& maker) {
                       ConvolutionShape shape = test.shape;
                       shape.element = maker.element();
                       return make(maker, shape, convolution_tolerance(maker.precision()),
                                   test.sparse);
                     }});
    if (!pass) return;
    cases.back().resized = [pass = *pass](std::span<const int> sizes) {
      return large_convolution(pass, sizes);
    };
  };
  // A network's input may have three bfloat16 channels, but it has no input gradient.
  const bool odd_filters = test.shape.filters % 8 != 0;
  const bool odd_channels = test.shape.input.channels % 8 != 0;
  if (!test.sparse) add("convolution/", odd_filters, forward, ConvolutionPass::forward);
  if (!test.sparse && op::ConvolutionBiasRelu::takes(test.shape)) {
    add("convolution_bias_relu/", odd_filters, forward_bias_relu<false, true>, std::nullopt);
  }
  if (!test.sparse && test.tier == Tier::quick && op::ConvolutionBiasRelu::takes(test.shape)) {
    add("convolution_bias_relu/addend_", odd_filters, forward_bias_relu<true, true>, std::nullopt);
    add("convolution_bias_relu/addend_linear_", odd_filters, forward_bias_relu<true, false>,
        std::nullopt);
    add("convolution_bias_relu/linear_", odd_filters, forward_bias_relu<false, false>,
        std::nullopt);
  }
  add("convolution_weight_gradient/", odd_filters, weight_gradient,
      ConvolutionPass::weight_gradient);
  if (test.tier == Tier::benchmark && odd_channels) return;
  add("convolution_input_gradient/", odd_channels, input_gradient<false>,
      ConvolutionPass::input_gradient);
  if (test.tier == Tier::benchmark) return;
  add("convolution_input_gradient/accumulate_", odd_channels, input_gradient<true>,
      ConvolutionPass::added_input_gradient);
}

Shape depthwise_output(const Shape& shape, int stride) {
  return op::depthwise_window(stride).output(shape, shape.channels);
}

const float* depthwise_weights(OperandMaker& maker, const Shape& shape) {
  return maker.input("weights", maker.uniform(std::int64_t{9} * shape.channels));
}

Op depthwise(OperandMaker& maker, const Shape& shape, int stride) {
  return op::Depthwise{shape,
                       stride,
                       maker.element(),
                       maker.input("x", shape),
                       depthwise_weights(maker, shape),
                       maker.output("y", depthwise_output(shape, stride), maker.tolerance())};
}

Op depthwise_weight_gradient(OperandMaker& maker, const Shape& shape, int stride) {
  return op::DepthwiseWeightGradient{
      shape,
      stride,
      maker.element(),
      maker.input("x", shape),
      maker.input("dy", depthwise_output(shape, stride)),
      maker.output<float>("dweights", std::size_t{9} * shape.channels, kFloatTolerance)};
}

Op depthwise_input_gradient(OperandMaker& maker, const Shape& shape, int stride, Addend addend) {
  const Sum dx = maker.sum("dx", shape, addend);
  return op::DepthwiseInputGradient{shape,
                                    stride,
                                    maker.element(),
                                    maker.input("dy", depthwise_output(shape, stride)),
                                    depthwise_weights(maker, shape),
                                    dx.addend,
                                    dx.result};
}

void add_depthwise(CaseList& cases, int stride) {
  add_on_every_shape(
      cases, fmt::format("depthwise_bias_relu/stride{}", stride),
      [=](OperandMaker& maker, const Shape& shape) {
        return op::DepthwiseBiasRelu{std::get<op::Depthwise>(depthwise(maker, shape, stride)),
                                     stride == 1 ? Activation::relu : Activation::none,
                                     maker.input("bias", maker.uniform(shape.channels, -2, 8)),
                                     stride == 1 ? Activation::none : Activation::relu6};
      },
      Timed::yes);
  add_on_every_shape(
      cases, fmt::format("depthwise/stride{}", stride),
      [=](OperandMaker& maker, const Shape& shape) { return depthwise(maker, shape, stride); },
      Timed::yes);
  add_on_every_shape(
      cases, fmt::format("depthwise_weight_gradient/stride{}", stride),
      [=](OperandMaker& maker, const Shape& shape) {
        return depthwise_weight_gradient(maker, shape, stride);
      },
      Timed::yes);
  for (const AddendVariant& variant : kAddendVariants) {
    add_on_every_shape(
        cases, fmt::format("depthwise_input_gradient/stride{}_{}", stride, variant.name),
        [=](OperandMaker& maker, const Shape& shape) {
          return depthwise_input_gradient(maker, shape, stride, variant.addend);
        },
        variant.timed);
  }
}

/// Bit 0 of `form` transposes `a`, bit 1 transposes `b`, and bit 2 sets most of `a` to zero.
OpCase matrix_product(int rows, int columns, int depth, int form, Tier tier) {
  static constexpr std::array<std::string_view, 6> kForms{"nn", "tn",        "nt",
                                                          "tt", "nn_sparse", "tn_sparse"};
  const auto make = [=](OperandMaker& maker) {
    return op::MatrixProduct{
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .a = maker.input("a", output_gradients(maker, std::int64_t{rows} * depth, form >= 4)),
        .transpose_a = form % 2 == 1,
        .b = maker.input("b", maker.uniform(std::int64_t{depth} * columns)),
        .transpose_b = (form & 2) != 0,
        .c = maker.output<float>("c", std::int64_t{rows} * columns, kFloatTolerance)};
  };
  const auto resized = [form](std::span<const int> sizes) -> std::optional<OpCase> {
    if (sizes.size() != 3) return {};
    return matrix_product(sizes[0], sizes[1], sizes[2], form, Tier::benchmark);
  };
  return {.name = fmt::format("matrix_product/{}x{}x{}_{}", rows, columns, depth, kForms.at(form)),
          .tier = tier,
          .make = make,
          .resized = resized};
}

void add_matrix_product(CaseList& cases, int rows, int columns, int depth, Tier tier) {
  for (int form = 0; form < (tier == Tier::benchmark ? 1 : 4); ++form) {
    cases.push_back(matrix_product(rows, columns, depth, form, tier));
  }
}

/// Repeats some of the products as a cohort's: both shapes of tile, with and without parts of the
/// depth, strides, padding, and channels that fill no tile.
void add_cohort_cases(CaseList& cases) {
  constexpr auto kShapes =
      std::to_array<std::pair<std::string_view, Tier>>({{"3x3", Tier::quick},
                                                        {"3x3_stride2", Tier::quick},
                                                        {"3x3_many_rows", Tier::quick},
                                                        {"3x3_stride3", Tier::thorough},
                                                        {"3x3_odd_channels", Tier::thorough},
                                                        {"1x7", Tier::thorough},
                                                        {"1x1_stride2", Tier::thorough},
                                                        {"stem_7x7", Tier::thorough},
                                                        {"lenet_first", Tier::thorough}});
  const auto repeat = [&](const std::string& name, Tier tier) {
    OpCase copy = *std::ranges::find(cases, name, &OpCase::name);
    cases.push_back({.name = name + "_in_cohort",
                     .tier = tier,
                     .float32_only = true,
                     .make = std::move(copy.make),
                     .in_cohort = true});
  };
  for (const auto& [shape, tier] : kShapes) {
    for (const char* pass :
         {"convolution/", "convolution_weight_gradient/", "convolution_input_gradient/"})
      repeat(pass + std::string(shape), tier);
  }
  repeat("convolution_input_gradient/accumulate_3x3", Tier::quick);
  for (const char* form : {"nn", "nt", "tn"}) {
    repeat(fmt::format("matrix_product/5x7x24_{}", form), Tier::quick);
    repeat(fmt::format("matrix_product/16x2x728_{}", form), Tier::thorough);
  }
}

OpCase like(const op::Convolution& op) {
  return large_convolution(ConvolutionPass::forward, op.shape);
}

OpCase like(const op::ConvolutionInputGradient& op) {
  return large_convolution(
      op.accumulate ? ConvolutionPass::added_input_gradient : ConvolutionPass::input_gradient,
      op.shape, op.sparse);
}

OpCase like(const op::ConvolutionWeightGradient& op) {
  return large_convolution(ConvolutionPass::weight_gradient, op.shape, op.sparse);
}

OpCase like(const op::Depthwise& op) {
  return shaped_case(op, op.input, fmt::format("_stride{}", op.stride), {{"x", op.x}, {"y", op.y}},
                     [=](OperandMaker& maker) { return depthwise(maker, op.input, op.stride); });
}

OpCase like(const op::DepthwiseInputGradient& op) {
  const Addend addend = addend_of(op.addend, op.dx);
  return shaped_case(op, op.input, fmt::format("_stride{}{}", op.stride, text_of(addend)),
                     {{"dy", op.dy}, {"addend", op.addend}, {"dx", op.dx}},
                     [=](OperandMaker& maker) {
                       return depthwise_input_gradient(maker, op.input, op.stride, addend);
                     });
}

OpCase like(const op::DepthwiseWeightGradient& op) {
  return shaped_case(
      op, op.input, fmt::format("_stride{}", op.stride), {{"x", op.x}, {"dy", op.dy}},
      [=](OperandMaker& maker) { return depthwise_weight_gradient(maker, op.input, op.stride); });
}

OpCase like(const op::MatrixProduct& op) {
  const int form = (op.transpose_a ? 1 : 0) + (op.transpose_b ? 2 : 0);
  return matrix_product(op.rows, op.columns, op.depth, form, Tier::benchmark);
}

}  // namespace

std::optional<OpCase> product_case_like(const Op& op) {
  return case_if<op::Convolution, op::ConvolutionInputGradient, op::ConvolutionWeightGradient,
                 op::Depthwise, op::DepthwiseInputGradient, op::DepthwiseWeightGradient,
                 op::MatrixProduct>(op, [](const auto& typed) { return like(typed); });
}

void add_product_cases(CaseList& cases) {
  for (const NamedConvolution& test : kConvolutions) add_passes(cases, test);
  add_depthwise(cases, 1);
  add_depthwise(cases, 2);
  add_matrix_product(cases, 5, 7, 24, Tier::quick);
  add_matrix_product(cases, 16, 2, 728, Tier::thorough);
  add_matrix_product(cases, 1, 3, 40, Tier::thorough);
  add_matrix_product(cases, 9, 1, 8, Tier::thorough);
  add_matrix_product(cases, 3, 40, 1, Tier::thorough);
  add_matrix_product(cases, 11, 1111, 35, Tier::thorough);
  for (const int form : {4, 5}) cases.push_back(matrix_product(11, 1111, 35, form, Tier::thorough));
  add_matrix_product(cases, 16, 1000, 2048, Tier::benchmark);
  add_cohort_cases(cases);
}

}  // namespace fedbench
