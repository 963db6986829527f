// Two kernels for batch norm's moments. See docs/tutorial-kernel.md.
#include <vector>

#include "kernels/cpu/variant.hpp"

namespace {

using namespace fedbench;

/// As the formula reads. x is [rows, channels], so each step strides over a whole row.
void by_channel(const op::Moments& op) {
  const int rows = op.shape.rows();
  for (int c = 0; c < op.shape.channels; ++c) {
    double sum = 0;
    double squares = 0;
    for (int row = 0; row < rows; ++row) {
      const double x = op.x.row<float>(row)[c];
      sum += x;
      squares += x * x;
    }
    op.mean[c] = static_cast<float>(sum / rows);
    op.variance[c] = static_cast<float>((squares - sum * sum / rows) / rows);
  }
}

/// The same sums, in the order of memory, which also lets the compiler vectorise them.
void by_row(const op::Moments& op) {
  const int rows = op.shape.rows();
  const int channels = op.shape.channels;
  std::vector<double> sums(channels);
  std::vector<double> squares(channels);
  for (int row = 0; row < rows; ++row) {
    const float* x = op.x.row<float>(row);
    for (int c = 0; c < channels; ++c) {
      sums[c] += x[c];
      squares[c] += static_cast<double>(x[c]) * x[c];
    }
  }
  for (int c = 0; c < channels; ++c) {
    op.mean[c] = static_cast<float>(sums[c] / rows);
    op.variance[c] = static_cast<float>((squares[c] - sums[c] * sums[c] / rows) / rows);
  }
}

const cpu::Variant kByChannel("by_channel", by_channel);
const cpu::Variant kByRow("by_row", by_row);

}  // namespace
