// Compression, and the masks of secure aggregation.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "kernels/verify/case_list.hpp"

namespace fedbench {
namespace {

/// Values on a coarse grid, so that many updates tie.
Numbers coarse(OperandMaker& maker, std::int64_t count) {
  Numbers values = maker.uniform(count, -20, 20);
  for (float& value : values) value = std::floor(value) / 16 + 0.03125F;
  return values;
}

std::vector<std::int32_t> reversed_rows(int rows) {
  std::vector<std::int32_t> indices(rows);
  for (std::int32_t& index : indices) index = --rows;
  return indices;
}

/// Several rows have a gap between them, and take their bases in reverse.
UpdateRows update_rows(OperandMaker& maker, int rows, int count, bool tied, bool with_nan) {
  const int stride = count + (rows > 1 ? 8 : 0);
  const auto values = [&] {
    return tied ? coarse(maker, rows * stride) : maker.uniform(rows * stride);
  };
  Numbers weights = values();
  if (with_nan) weights[count / 2] = std::numeric_limits<float>::quiet_NaN();
  return {rows,
          count,
          stride,
          maker.updated("weights", weights, kExact),
          maker.input("bases", values()),
          rows > 1 ? maker.input("base_rows", reversed_rows(rows)) : nullptr};
}

Op keep_largest(OperandMaker& maker, int rows, int count, int kept, bool tied,
                bool with_nan = false) {
  return op::KeepLargest{update_rows(maker, rows, count, tied, with_nan), kept,
                         maker.updated("residuals", coarse(maker, rows * count), kExact),
                         rows > 1 ? maker.input("residual_rows", reversed_rows(rows)) : nullptr};
}

Op quantise(OperandMaker& maker, int rows, int count, int levels, bool with_nan = false) {
  std::vector<RandomKey> keys(rows);
  for (RandomKey& key : keys) key = RandomKey{}.with(&key - keys.data());
  return op::Quantise{update_rows(maker, rows, count, false, with_nan), levels,
                      maker.input("keys", keys)};
}

Op add_mask(OperandMaker& maker, int count, bool subtract) {
  std::vector<std::int64_t> sum(count);
  for (std::uint64_t i = 0; std::int64_t& value : sum)
    value = static_cast<std::int64_t>(++i * 0x9E3779B97F4A7C15);
  return op::AddMask{count,
                     {1, 2, 0xFFFFFFFF, 4, 5, 0x80000000, 7, 8},
                     subtract,
                     maker.updated("sum", sum, kExact)};
}

}  // namespace

void add_uplink_cases(CaseList& cases) {
  add_at_every_length(cases, "keep_largest/", [](OperandMaker& maker, int count) {
    return keep_largest(maker, 1, count, count / 100 + 1, false);
  });
  add_at_every_length(cases, "quantise/", [](OperandMaker& maker, int count) {
    return quantise(maker, 1, count, 127);
  });
  add_at_every_length(cases, "add_mask/",
                      [](OperandMaker& maker, int count) { return add_mask(maker, count, false); });
  const auto add = [&](const char* name, std::function<Op(OperandMaker&)> make) {
    cases.push_back({.name = name,
                     .make = std::move(make),
                     .feeds_nan = std::string_view(name).ends_with("nan")});
  };
  add("keep_largest/ties",
      [](OperandMaker& maker) { return keep_largest(maker, 3, 9000, 1234, true); });
  add("keep_largest/all", [](OperandMaker& maker) { return keep_largest(maker, 2, 40, 40, true); });
  add("keep_largest/many_rows",
      [](OperandMaker& maker) { return keep_largest(maker, 270, 16, 3, true); });
  add("keep_largest/nan",
      [](OperandMaker& maker) { return keep_largest(maker, 1, 64, 1, false, true); });
  add("quantise/one_level", [](OperandMaker& maker) { return quantise(maker, 3, 1032, 1); });
  add("quantise/nan", [](OperandMaker& maker) { return quantise(maker, 1, 1032, 7, true); });
  add("add_mask/subtract", [](OperandMaker& maker) { return add_mask(maker, 2056, true); });
}

}  // namespace fedbench
