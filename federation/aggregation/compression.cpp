#include "federation/aggregation/compression.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fedbench {

std::int64_t Compression::kept(const WeightLayout& layout) const {
  return std::max<std::int64_t>(
      1,
      std::llround(std::ceil(keep * static_cast<double>(layout.trainable_values()) * (1 - 1e-12))));
}

/// Top-k sends float32 values, with an index for each or a bit for every weight, whichever is less;
/// or else all the weights. QSGD sends a float32 for each bucket.
std::int64_t Compression::bytes(const WeightLayout& layout) const {
  const std::int64_t values = layout.trainable_values();
  std::int64_t size = 32 * values;
  if (kind == Kind::qsgd) {
    size =
        bits * values + 32 * divide_up<std::int64_t>(layout.trainable_end, op::Quantise::kBucket);
  } else if (kind == Kind::top_k) {
    const auto index = static_cast<std::int64_t>(std::bit_width<std::uint64_t>(values - 1));
    size = std::min(size, 32 * kept(layout) + std::min(index * kept(layout), values));
  }
  return divide_up<std::int64_t>(size, 8);
}

void Compression::apply(const UplinkRows& rows, const WeightLayout& layout, Stream& stream) const {
  if (kind == Kind::none) return;
  const Buffer starts = to_device<std::int32_t>(stream, rows.start_rows);
  const UpdateRows updates{static_cast<int>(rows.weights.rows),
                           layout.trainable_end,
                           layout.size,
                           rows.weights.data,
                           rows.starts,
                           starts.as<std::int32_t>()};
  const Buffer table = kind == Kind::top_k ? to_device<std::int32_t>(stream, rows.residual_rows)
                                           : to_device<RandomKey>(stream, rows.keys);
  if (kind == Kind::top_k) {
    stream.run(op::KeepLargest{updates, kept(layout), rows.residuals, table.as<std::int32_t>()});
  } else {
    stream.run(op::Quantise{updates, (1 << (bits - 1)) - 1, table.as<RandomKey>()});
  }
  stream.synchronise();
}

}  // namespace fedbench
