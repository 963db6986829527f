#include "kernels/verify/operand_maker.hpp"

#include <algorithm>
#include <cstring>

namespace fedbench {
namespace {

constexpr std::size_t kGuardBytes = 256;

}  // namespace

double OperandMaker::tolerance() const {
  return element() == Element::float32 ? kFloatTolerance : kBfloat16Tolerance;
}

Numbers OperandMaker::uniform(std::int64_t count, float low, float high) {
  Numbers values(count);
  RandomWords words{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % words.size() == 0) words = key_.words(drawn_++);
    values[i] = low + (high - low) * static_cast<float>(words[i % words.size()] >> 9) * 0x1p-23F;
  }
  return values;
}

Numbers OperandMaker::rounded(Numbers values) const {
  if (element() == Element::bfloat16) {
    for (float& value : values) value = to_float(to_bfloat16(value));
  }
  return values;
}

View OperandMaker::input(std::string name, const Shape& shape, const Numbers& values) {
  const Region region = matrix(name, shape, false);
  return place_view(std::move(name), region, values, {});
}

View OperandMaker::input(std::string name, const Shape& shape) {
  return input(std::move(name), shape, uniform(shape.size()));
}

View OperandMaker::output(std::string name, const Shape& shape, double tolerance) {
  const Region region = matrix(name, shape, true);
  return place_view(std::move(name), region, {}, {{region, tolerance}});
}

View OperandMaker::updated(std::string name, const Shape& shape, double tolerance) {
  return updated(std::move(name), shape, uniform(shape.size()), tolerance);
}

View OperandMaker::updated(std::string name, const Shape& shape, const Numbers& values,
                           double tolerance) {
  const Region region = matrix(name, shape, true);
  return place_view(std::move(name), region, values, {{region, tolerance}});
}

Sum OperandMaker::sum(std::string name, const Shape& shape, Addend addend) {
  if (addend == Addend::aliased) {
    const View both = updated(std::move(name), shape, tolerance());
    return {both, both};
  }
  return {addend == Addend::separate ? input("addend", shape) : View{},
          output(std::move(name), shape, tolerance())};
}

Feed* OperandMaker::feed(const Feed& value) {
  const Result cursor{{.scalar = Scalar::int32, .offset = offsetof(Feed, cursor)}, kExact};
  const Result loss{{.scalar = Scalar::float64, .offset = offsetof(Feed, loss_sum)},
                    kFloatTolerance};
  return static_cast<Feed*>(place("feed", flat<Feed>(1), &value, {cursor, loss}));
}

Region OperandMaker::matrix(const std::string& name, const Shape& shape, bool written) const {
  const Scalar scalar = element() == Element::float32 ? Scalar::float32 : Scalar::bfloat16;
  const auto columns = static_cast<std::size_t>(shape.channels);
  Region region{scalar, 0, static_cast<std::size_t>(shape.rows()), columns, columns};
  if (strides_.contains(name)) region.stride = strides_.at(name);
  if (layout_ == Layout::packed) return region;
  const std::size_t odd = layout_ == (written ? Layout::odd_outputs : Layout::odd_inputs) ? 1 : 0;
  region.offset = (8 + odd) * size_of(scalar);
  region.stride = round_up<std::size_t>(columns, 8) + 8 * (1 + operands_.size()) + odd;
  return region;
}

View OperandMaker::place_view(std::string name, const Region& region, const Numbers& values,
                              std::vector<Result> results) {
  std::vector<Bfloat16> halves;
  const void* packed = values.data();
  if (region.scalar == Scalar::bfloat16) {
    halves.resize(values.size());
    std::ranges::transform(values, halves.begin(), to_bfloat16);
    packed = halves.data();
  }
  return {place(std::move(name), region, values.empty() ? nullptr : packed, std::move(results)),
          static_cast<int>(region.stride)};
}

void* OperandMaker::place(std::string name, Region region, const void* values,
                          std::vector<Result> results) {
  const std::size_t guard = results.empty() ? 0 : kGuardBytes;
  region.offset += guard;
  for (Result& result : results) result.region.offset += guard;

  std::vector bytes(region.row_offset(region.rows - 1) + region.row_bytes() + guard, kPoison);
  for (std::size_t row = 0; values != nullptr && row < region.rows; ++row) {
    std::memcpy(&bytes[region.row_offset(row)],
                static_cast<const std::byte*>(values) + row * region.row_bytes(),
                region.row_bytes());
  }
  operands_.push_back({std::move(name), to_device<std::byte>(stream_, bytes), std::move(results)});
  return operands_.back().buffer.as() + region.offset;
}

}  // namespace fedbench
