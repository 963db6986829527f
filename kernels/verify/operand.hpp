// One buffer of an op case, and the parts of it that the op has to write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace fedbench {

enum class Scalar : std::uint8_t { uint8, int32, int64, bfloat16, float32, float64 };
std::size_t size_of(Scalar scalar);
double value_at(Scalar scalar, const std::byte* bytes);

/// Fills outputs, guard zones and the gaps in strided views: a NaN in every floating-point type.
inline constexpr std::byte kPoison{0xFF};

/// A matrix inside a buffer.
struct Region {
  Scalar scalar = Scalar::float32;
  std::size_t offset = 0;  ///< The offset in bytes.
  std::size_t rows = 1;
  std::size_t columns = 1;
  std::size_t stride = 0;  ///< Elements from one row to the next.

  [[nodiscard]] std::size_t row_offset(std::size_t row) const {
    return offset + row * stride * size_of(scalar);
  }
  [[nodiscard]] std::size_t row_bytes() const { return columns * size_of(scalar); }
};

struct Result {
  Region region;
  double tolerance = 0;  ///< 0 requires exactly the reference's values.
};

struct Operand {
  std::string name;
  Buffer buffer;
  std::vector<Result> results;  ///< Every byte outside these must stay as it was.
};

}  // namespace fedbench
