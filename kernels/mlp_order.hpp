// What the batched trainer's back ends must agree on: the order of examples, and of summation.
#pragma once

#include <cstdint>

#include "kernels/mlp_ops.hpp"

namespace fedbench {

/// An update's squared L2 norm is summed in double precision: square i goes to partial sum i %
/// kMlpPartialSums, and the upper half of the sums is added to the lower until one is left.
inline constexpr int kMlpPartialSums = 32;

/// Added to each squared gradient. It keeps the second moment of a dead unit from zero, where the
/// reciprocal root is infinite.
inline constexpr float kMlpLeastSquare = 1e-36F;

/// One epoch's shuffle as a function of the position, which needs no memory and no sequential pass:
/// six Feistel rounds permute a nearly square grid of at least `count` cells, and a cell past the
/// end is permuted again until it falls inside. The grid is at least 4 by 4, since a narrower one
/// mixes poorly.
class EpochOrder {
 public:
  FEDBENCH_PORTABLE EpochOrder(const MlpClient& client, int epoch)
      : keys_(client.key.words(epoch)), count_(client.count) {
    while (count_ >> column_bits_ >> column_bits_ > 1) ++column_bits_;
    rows_ = ((count_ < 16 ? 15 : count_ - 1) >> column_bits_) + 1;
  }

  /// The index of the client's example that comes at position `place` of the epoch.
  [[nodiscard]] FEDBENCH_PORTABLE std::uint32_t at(std::uint32_t place) const {
    do {
      place = permuted(place);
    } while (place >= count_);
    return place;
  }

  [[nodiscard]] FEDBENCH_PORTABLE std::uint32_t cells() const { return rows_ << column_bits_; }

  /// Permutes the grid's cells once. With no branch or loop, it can be vectorised over cells.
  [[nodiscard]] [[gnu::always_inline]] FEDBENCH_PORTABLE std::uint32_t permuted(
      std::uint32_t cell) const {
    std::uint32_t row = cell >> column_bits_;
    std::uint32_t column = cell - (row << column_bits_);
    two_rounds(row, column, keys_[0], keys_[1]);
    two_rounds(row, column, keys_[2], keys_[3]);
    two_rounds(row, column, keys_[0] ^ keys_[3], keys_[1] + keys_[2]);
    return row << column_bits_ | column;
  }

 private:
  /// The Feistel round function, whose result has 16 bits.
  FEDBENCH_PORTABLE static std::uint32_t hash(std::uint32_t value, std::uint32_t key) {
    value = (value + key) * 0x9E3779B1U;
    return (value ^ value >> 15) * 0x85EBCA6BU >> 16;
  }

  [[gnu::always_inline]] FEDBENCH_PORTABLE void two_rounds(std::uint32_t& row,
                                                           std::uint32_t& column,
                                                           std::uint32_t row_key,
                                                           std::uint32_t column_key) const {
    row += hash(column, row_key) * rows_ >> 16;
    row = row - rows_ < row ? row - rows_ : row;
    column = (column + hash(row, column_key)) & ((1U << column_bits_) - 1);
  }

  RandomWords keys_;
  std::uint32_t count_;  ///< Positive.
  std::uint32_t column_bits_ = 2;
  std::uint32_t rows_;
};

}  // namespace fedbench
