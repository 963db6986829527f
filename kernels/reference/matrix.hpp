// What the reference's loops share: any operand as a matrix of doubles, and a window's taps.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/ops.hpp"

namespace fedbench::reference {

/// A packed, row-major copy in double precision. Ops load their operands whole before they store a
/// result, so aliasing cannot matter.
class Matrix {
 public:
  Matrix(std::int64_t rows, std::int64_t columns)
      : rows_(rows), columns_(columns), values_(rows * columns) {}
  explicit Matrix(const Shape& shape) : Matrix(shape.rows(), shape.channels) {}

  /// An operand that is left out loads as zeros.
  static Matrix load(std::int64_t rows, std::int64_t columns, Element element, const void* packed);
  static Matrix load(const Shape& shape, Element element, View view);
  /// Nothing is stored to an operand that is left out.
  void store(Element element, void* packed) const;
  void store(Element element, View view) const;

  double& operator()(std::int64_t row, std::int64_t column) {
    return values_[row * columns_ + column];
  }
  double operator()(std::int64_t row, std::int64_t column) const {
    return values_[row * columns_ + column];
  }

  /// Calls visit(row, column) for each element.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::int64_t row = 0; row < rows_; ++row) {
      for (std::int64_t column = 0; column < columns_; ++column) visit(row, column);
    }
  }
  /// Returns a matrix of [1, columns].
  [[nodiscard]] Matrix column_sums() const;

 private:
  void read(Element element, const void* data, std::int64_t stride);
  void write(Element element, void* data, std::int64_t stride) const;

  std::int64_t rows_;
  std::int64_t columns_;
  std::vector<double> values_;
};

/// A position in a window that lies over the input and not over its padding.
struct Tap {
  int output_row;
  int input_row;
  int place;  ///< row * window.width + column, within the window.
};

/// Lists every tap, ordered by output row and then by position in the window.
std::vector<Tap> taps(const Shape& input, const Window& window);

}  // namespace fedbench::reference
