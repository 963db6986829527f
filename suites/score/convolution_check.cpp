#include "suites/score/convolution_check.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "kernels/error.hpp"
#include "kernels/reference/reference_device.hpp"

namespace fedbench::score {
namespace {

using Floats = std::vector<float>;

/// Of a sum, as a share of its size plus the root mean square of all sums. Among 2,048
/// channels, one value that is out by its usual size moves the sum by over ten times as much.
constexpr double kSumTolerance = 1e-3;

Floats random_floats(std::int64_t count, std::string_view purpose) {
  const RandomKey key = RandomKey{}.with(purpose);
  Floats values(round_up<std::int64_t>(count, 4));
  for (std::size_t at = 0; at < values.size();) {
    for (const std::uint32_t word : key.words(at)) {
      values[at++] = static_cast<float>(static_cast<std::int32_t>(word)) * 0x1p-31F;
    }
  }
  values.resize(count);
  return values;
}

Floats sums_of_rows(const Floats& matrix, int columns) {
  Floats sums;
  for (auto row = matrix.begin(); row != matrix.end(); row += columns) {
    sums.push_back(static_cast<float>(std::accumulate(row, row + columns, 0.0)));
  }
  return sums;
}

Floats sums_of_columns(const Floats& matrix, int rows) {
  std::vector<double> sums(matrix.size() / rows);
  for (auto value = matrix.begin(); value != matrix.end();) {
    for (double& sum : sums) sum += *value++;
  }
  return {sums.begin(), sums.end()};
}

/// Each of the three ops is a shape, two operands and a result.
template <class Pass>
Floats result_of(Stream& stream, const ConvolutionShape& shape, const Floats& first,
                 const Floats& second, std::int64_t count) {
  const std::array operands{to_device<float>(stream, first), to_device<float>(stream, second)};
  const Buffer result = stream.device().allocate(count * sizeof(float));
  stream.fill(result.as(), 0xFF, result.bytes());
  stream.run(Pass{shape, operands[0].as(), operands[1].as(), result.as()});
  return to_host(stream, result.as<float>(), count);
}

void require_same_sums(std::string_view pass, const ConvolutionShape& shape, const Floats& got,
                       const Floats& wanted) {
  const double squares = std::inner_product(wanted.begin(), wanted.end(), wanted.begin(), 0.0);
  const double scale = std::sqrt(squares / static_cast<double>(wanted.size()));
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    if (std::abs(got[at] - wanted[at]) <= kSumTolerance * (std::abs(wanted[at]) + scale)) continue;
    const Shape& input = shape.input;
    throw CheckFailed(
        fmt::format("the {} of {} {}x{} filters on {}x{}x{}x{}: its channels at {} add up to "
                    "{:.6g}, not {:.6g}",
                    pass, shape.filters, shape.window.height, shape.window.width, input.batch,
                    input.height, input.width, input.channels, at, got[at], wanted[at]));
  }
}

}  // namespace

void check_by_channel_sums(const ConvolutionShape& shape, Stream& stream) {
  using Forward = op::Convolution;
  using ToInput = op::ConvolutionInputGradient;
  using ToWeights = op::ConvolutionWeightGradient;
  const auto reference = open_reference_device();
  const auto oracle = reference->open_stream();
  const Floats x = random_floats(shape.input.size(), "x");
  const Floats weights = random_floats(shape.weight_count(), "weights");
  const Floats dy = random_floats(shape.output().size(), "dy");
  const int channels = shape.input.channels;
  ConvolutionShape one_filter = shape;
  one_filter.filters = 1;
  ConvolutionShape one_channel = shape;
  one_channel.input.channels = 1;

  require_same_sums(
      "output", shape,
      sums_of_rows(result_of<Forward>(stream, shape, x, weights, std::ssize(dy)), shape.filters),
      result_of<Forward>(*oracle, one_filter, x, sums_of_columns(weights, shape.filters),
                         one_filter.output().size()));
  require_same_sums(
      "input gradient", shape,
      sums_of_rows(result_of<ToInput>(stream, shape, dy, weights, std::ssize(x)), channels),
      result_of<ToInput>(*oracle, one_channel, dy, sums_of_rows(weights, channels),
                         one_channel.input.size()));
  require_same_sums(
      "weight gradient", shape,
      sums_of_rows(result_of<ToWeights>(stream, shape, x, dy, std::ssize(weights)), channels),
      result_of<ToWeights>(*oracle, one_channel, sums_of_rows(x, channels), dy,
                           one_channel.weight_count()));
}

}  // namespace fedbench::score
