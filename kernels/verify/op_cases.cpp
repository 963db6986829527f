#include "kernels/verify/op_cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

struct TestShape {
  std::string_view name;
  Shape shape;
  Layout layout = Layout::packed;
  Tier tier = Tier::thorough;
  Timed needs = Timed::no;  ///< A large shape is only for the variants that are timed.
};

constexpr auto kTestShapes = std::to_array<TestShape>({
    {"c2", {5, 1, 1, 2}},
    {"c3", {2, 6, 7, 3}},
    {"c8", {2, 5, 4, 8}},
    {"c21_sliced", {2, 3, 5, 21}, Layout::sliced},
    {"c16_odd_inputs", {2, 4, 3, 16}, Layout::odd_inputs},
    {"c16_odd_outputs", {2, 4, 3, 16}, Layout::odd_outputs},
    {"c24_sliced", {3, 7, 5, 24}, Layout::sliced, Tier::quick},
    {"c40", {2, 8, 11, 40}},
    {"c728_sliced", {2, 3, 3, 728}, Layout::sliced},
    {"c2088", {1, 2, 2, 2088}},
    {"single_row", {1, 1, 1, 24}},
    {"many_rows", {3, 47, 43, 16}},
    // More rows than a GPU's reduction takes in one pass of all its blocks.
    {"very_many_rows", {2, 191, 190, 3}, Layout::packed, Tier::thorough, Timed::yes},
    // This is 205 MB as float32, and even as bfloat16 twice the cache of a large GPU.
    {"32x112x112x128", {32, 112, 112, 128}, Layout::packed, Tier::benchmark, Timed::yes},
});

bool fits(const Window& window, const Shape& shape) {
  return shape.height + 2 * window.pad_height >= window.height &&
         shape.width + 2 * window.pad_width >= window.width;
}

CaseList all_cases() {
  CaseList cases;
  add_product_cases(cases);
  add_channelwise_cases(cases);
  add_gate_cases(cases);
  add_uplink_cases(cases);
  add_pooling_cases(cases);
  add_feeding_cases(cases);
  add_flat_cases(cases);
  add_server_cases(cases);
  add_mlp_cases(cases);
  add_survey_cases(cases);
  std::ranges::sort(cases, {}, &OpCase::name);
  return cases;
}

}  // namespace

void add_on_every_shape(CaseList& cases, std::string_view name, const MakeWithViews& make,
                        Timed timed, const Window& window) {
  for (const TestShape& test : kTestShapes) {
    if (!fits(window, test.shape) || timed < test.needs) continue;
    const bool aligned = test.layout == Layout::packed || test.layout == Layout::sliced;
    cases.push_back({.name = fmt::format("{}_{}", name, test.name),
                     .tier = test.tier,
                     .float32_only = !aligned || test.shape.channels % 8 != 0,
                     .make = [make, test](OperandMaker& maker) {
                       maker.use(test.layout);
                       return make(maker, test.shape);
                     }});
    if (test.tier != Tier::benchmark) continue;
    cases.back().resized = [make, window, stem = std::string(name)](
                               std::span<const int> sizes) -> std::optional<OpCase> {
      if (sizes.size() != 4) return {};
      const Shape shape{sizes[0], sizes[1], sizes[2], sizes[3]};
      if (!fits(window, shape)) return {};
      return OpCase{fmt::format("{}_{}", stem, text_of(shape)), Tier::benchmark,
                    shape.channels % 8 != 0,
                    [make, shape](OperandMaker& maker) { return make(maker, shape); }};
    };
  }
}

std::string text_of(const Shape& shape) {
  return fmt::format("{}x{}x{}x{}", shape.batch, shape.height, shape.width, shape.channels);
}

std::string text_of(const Window& window) {
  return fmt::format("_{}x{}_stride{}_pad{}x{}", window.height, window.width, window.stride,
                     window.pad_height, window.pad_width);
}

Addend addend_of(const View& addend, const View& result) {
  if (!addend) return Addend::none;
  return addend.data == result.data ? Addend::aliased : Addend::separate;
}

std::string_view text_of(Addend addend) {
  return std::array{"", "_addend", "_aliased"}.at(static_cast<std::size_t>(addend));
}

std::string_view text_of(Activation activation) {
  return std::array{"", "_relu", "_relu6"}.at(static_cast<std::size_t>(activation));
}

OpCase shaped_case(const Op& op, const Shape& shape, std::string_view traits,
                   std::initializer_list<NamedView> views, std::function<Op(OperandMaker&)> make) {
  std::string name = fmt::format("{}/{}{}", name_of(op), text_of(shape), traits);
  Strides strides;
  for (const auto& [operand, view] : views) {
    if (!view || view.stride == shape.channels) continue;
    strides[operand] = view.stride;
    name += fmt::format("_{}{}", operand, view.stride);
  }
  return {name, Tier::benchmark, shape.channels % 8 != 0,
          [strides, make = std::move(make)](OperandMaker& maker) {
            maker.use(strides);
            return make(maker);
          }};
}

OpCase case_like(const Op& op) {
  for (auto* part : {product_case_like, channelwise_case_like, gate_case_like, pooling_case_like,
                     feeding_case_like, flat_case_like}) {
    if (std::optional<OpCase> found = part(op)) return *found;
  }
  throw std::logic_error(fmt::format("no case can take the shape of a model's {}", name_of(op)));
}

std::span<const OpCase> op_cases() {
  static const CaseList kCases = all_cases();
  return kCases;
}

PreparedCase prepare(const OpCase& op_case, Stream& stream) {
  OperandMaker maker(stream, RandomKey{}.with(op_case.name));
  const Op op = op_case.make(maker);
  return {op, std::move(maker).take()};
}

}  // namespace fedbench
