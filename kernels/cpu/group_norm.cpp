// Group norm, an image at a time: sums for each channel, then for each group, then one map of the
// rows. A layer norm has one row to an image, so it sums along the row instead.
#include <algorithm>
#include <vector>

#include "kernels/cpu/column_sums.hpp"
#include "kernels/cpu/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/group_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {

/// Two sums along a row, to which add(tag, channel, first, second) adds a vector each.
template <class Add>
HWY_INLINE std::array<float, 2> row_sums(int channels, Add add) {
  const hn::CappedTag<float, 8> wide;
  const hn::CappedTag<float, 1> one;
  const auto sum_from = [&](auto d, int& c) HWY_ATTR {
    auto first = hn::Zero(d);
    auto second = hn::Zero(d);
    for (const auto lanes = static_cast<int>(hn::Lanes(d)); c + lanes <= channels; c += lanes)
      add(d, c, first, second);
    return std::array{hn::GetLane(hn::SumOfLanes(d, first)),
                      hn::GetLane(hn::SumOfLanes(d, second))};
  };
  int c = 0;
  const std::array most = sum_from(wide, c);
  const std::array rest = sum_from(one, c);
  return {most[0] + rest[0], most[1] + rest[1]};
}

void layer_norm(const op::GroupNorm& op) {
  const int channels = op.shape.channels;
  const Bounds bounds = bounds_of(op.activation);
  float* statistics = op.statistics;
  for (int row = 0; row < op.shape.rows(); ++row, statistics += 2) {
    const float* x = op.x.row<float>(row);
    const auto sums_about = [&](float origin) HWY_ATTR {
      return row_sums(channels, [=](auto d, int c, auto& plain, auto& squares) HWY_ATTR {
        const auto shifted = hn::Sub(hn::LoadU(d, x + c), hn::Set(d, origin));
        plain = hn::Add(plain, shifted);
        squares = hn::MulAdd(shifted, shifted, squares);
      });
    };
    // One channel is a poor origin: a trained network has a few that are far from the rest.
    const float origin = sums_about(0)[0] / static_cast<float>(channels);
    const std::array sums = sums_about(origin);
    finish_group(op, statistics, channels, origin, sums[0], sums[1]);
    const float* residual = row_of(op.residual, row);
    auto* y = op.y.row<float>(row);
    for_vectors(channels, [=, mean = statistics[0], inverse = statistics[1], gamma = op.gamma,
                           beta = op.beta](auto d, int c) HWY_ATTR {
      const auto unit =
          hn::Mul(hn::Sub(hn::LoadU(d, x + c), hn::Set(d, mean)), hn::Set(d, inverse));
      const auto norm = hn::MulAdd(unit, hn::LoadU(d, gamma + c), hn::LoadU(d, beta + c));
      hn::StoreU(activate(d, hn::Add(norm, load_or_zero(d, residual, c)), bounds), d, y + c);
    });
  }
}

void layer_norm_gradient(const op::GroupNormGradient& op) {
  const int channels = op.shape.channels;
  const Bounds bounds = bounds_of(op.activation);
  ColumnSums sums(2 * channels);
  float* dbeta = sums.partial();
  float* dgamma = dbeta + channels;
  const float* gamma = op.gamma;
  const float* statistics = op.statistics;
  for (int row = 0; row < op.shape.rows(); ++row, statistics += 2, sums.end_row()) {
    const float inverse = statistics[1];
    const auto unit = [=, x = op.x.row<float>(row), mean = statistics[0]](auto d, int c) HWY_ATTR {
      return hn::Mul(hn::Sub(hn::LoadU(d, x + c), hn::Set(d, mean)), hn::Set(d, inverse));
    };
    const auto gated =
        [=, y = row_of(op.y, row), dy = op.dy.row<float>(row)](auto d, int c)
            HWY_ATTR { return gate(d, hn::LoadU(d, dy + c), load_or_zero(d, y, c), bounds); };
    const std::array through =
        row_sums(channels, [=](auto d, int c, auto& plain, auto& weighted) HWY_ATTR {
          const auto dunit = hn::Mul(gated(d, c), hn::LoadU(d, gamma + c));
          plain = hn::Add(plain, dunit);
          weighted = hn::MulAdd(dunit, unit(d, c), weighted);
        });
    const float share = 1 / static_cast<float>(channels);
    const float* addend = row_of(op.addend, row);
    float* dresidual = row_of(op.dresidual, row);
    auto* dx = op.dx.row<float>(row);
    for_vectors(channels, [=](auto d, int c) HWY_ATTR {
      const auto g = gated(d, c);
      const auto own = unit(d, c);
      if (dresidual != nullptr) hn::StoreU(g, d, dresidual + c);
      add_to(d, dbeta + c, g);
      add_to(d, dgamma + c, hn::Mul(g, own));
      const auto shared =
          hn::MulAdd(own, hn::Set(d, through[1] * share), hn::Set(d, through[0] * share));
      const auto dunit = hn::MulSub(g, hn::LoadU(d, gamma + c), shared);
      hn::StoreU(hn::MulAdd(dunit, hn::Set(d, inverse), load_or_zero(d, addend, c)), d, dx + c);
    });
  }
  for (int c = 0; c < channels; ++c) {
    op.dbeta[c] = static_cast<float>(sums.total(c));
    op.dgamma[c] = static_cast<float>(sums.total(channels + c));
  }
}

void GroupNorm(const op::GroupNorm& op) {
  if (op::is_layer_norm(op.shape, op.groups)) return layer_norm(op);
  const int channels = op.shape.channels;
  const int width = channels / op.groups;
  const int area = op.shape.height * op.shape.width;
  const Bounds bounds = bounds_of(op.activation);
  std::vector<float> terms(2 * channels);
  float* centre = terms.data();  // At first a group's first value, and then its mean.
  float* scale = centre + channels;
  float* statistics = op.statistics;
  for (int first = 0; first < op.shape.rows(); first += area) {
    for (int c = 0; c < channels; ++c) centre[c] = op.x.row<float>(first)[c - c % width];
    ColumnSums sums(2 * channels);
    float* plain = sums.partial();
    float* squares = plain + channels;
    for (int row = first; row < first + area; ++row, sums.end_row()) {
      const float* x = op.x.row<float>(row);
      for_vectors(channels, [=](auto d, int c) HWY_ATTR {
        const auto shifted = hn::Sub(hn::LoadU(d, x + c), hn::LoadU(d, centre + c));
        add_to(d, plain + c, shifted);
        hn::StoreU(hn::MulAdd(shifted, shifted, hn::LoadU(d, squares + c)), d, squares + c);
      });
    }
    for (int group = 0; group < channels; group += width, statistics += 2) {
      double sum = 0;
      double sum_of_squares = 0;
      for (int c = group; c < group + width; ++c) {
        sum += sums.total(c);
        sum_of_squares += sums.total(channels + c);
      }
      finish_group(op, statistics, 1.0 * area * width, centre[group], sum, sum_of_squares);
      for (int c = group; c < group + width; ++c) {
        centre[c] = statistics[0];
        scale[c] = statistics[1] * op.gamma[c];
      }
    }
    for (int row = first; row < first + area; ++row) {
      const float* x = op.x.row<float>(row);
      const float* residual = row_of(op.residual, row);
      auto* y = op.y.row<float>(row);
      for_vectors(channels, [=, beta = op.beta](auto d, int c) HWY_ATTR {
        const auto centred = hn::Sub(hn::LoadU(d, x + c), hn::LoadU(d, centre + c));
        const auto norm = hn::MulAdd(centred, hn::LoadU(d, scale + c), hn::LoadU(d, beta + c));
        hn::StoreU(activate(d, hn::Add(norm, load_or_zero(d, residual, c)), bounds), d, y + c);
      });
    }
  }
}

void GroupNormGradient(const op::GroupNormGradient& op) {
  if (op::is_layer_norm(op.shape, op.groups)) return layer_norm_gradient(op);
  const int channels = op.shape.channels;
  const int width = channels / op.groups;
  const int area = op.shape.height * op.shape.width;
  const Bounds bounds = bounds_of(op.activation);
  // dx = scale * g - offset - slope * (x - mean)
  std::vector<float> terms(4 * channels);
  float* mean = terms.data();
  float* scale = mean + channels;
  float* offset = scale + channels;
  float* slope = offset + channels;
  std::vector<double> dbeta(channels);
  std::vector<double> dgamma(channels);
  // Calls use(tag, channel, g, x - mean) along a row.
  const auto for_row = [=](int row, auto use) HWY_ATTR {
    const float* x = op.x.row<float>(row);
    const float* y = row_of(op.y, row);
    const float* dy = op.dy.row<float>(row);
    for_vectors(channels, [=](auto d, int c) HWY_ATTR {
      use(d, c, gate(d, hn::LoadU(d, dy + c), load_or_zero(d, y, c), bounds),
          hn::Sub(hn::LoadU(d, x + c), hn::LoadU(d, mean + c)));
    });
  };
  const float* statistics = op.statistics;
  for (int first = 0; first < op.shape.rows(); first += area) {
    for (int c = 0; c < channels; ++c) mean[c] = statistics[c / width * 2];
    ColumnSums sums(2 * channels);
    float* plain = sums.partial();
    float* weighted = plain + channels;
    for (int row = first; row < first + area; ++row, sums.end_row()) {
      for_row(row, [=, dresidual = row_of(op.dresidual, row)](auto d, int c, auto g,
                                                              auto centred) HWY_ATTR {
        if (dresidual != nullptr) hn::StoreU(g, d, dresidual + c);
        add_to(d, plain + c, g);
        hn::StoreU(hn::MulAdd(g, centred, hn::LoadU(d, weighted + c)), d, weighted + c);
      });
    }
    for (int group = 0; group < channels; group += width, statistics += 2) {
      const double inverse = statistics[1];
      double sum = 0;
      double weighted_sum = 0;
      for (int c = group; c < group + width; ++c) {
        dbeta[c] += sums.total(c);
        dgamma[c] += sums.total(channels + c) * inverse;
        sum += op.gamma[c] * sums.total(c);
        weighted_sum += op.gamma[c] * sums.total(channels + c);
        scale[c] = op.gamma[c] * statistics[1];
      }
      const double share = inverse / area / width;
      std::fill_n(offset + group, width, static_cast<float>(sum * share));
      std::fill_n(slope + group, width,
                  static_cast<float>(weighted_sum * inverse * inverse * share));
    }
    for (int row = first; row < first + area; ++row) {
      const float* addend = row_of(op.addend, row);
      for_row(row, [=, dx = op.dx.row<float>(row)](auto d, int c, auto g, auto centred) HWY_ATTR {
        const auto through = hn::MulAdd(hn::LoadU(d, slope + c), centred, hn::LoadU(d, offset + c));
        hn::StoreU(
            hn::Add(hn::MulSub(hn::LoadU(d, scale + c), g, through), load_or_zero(d, addend, c)), d,
            dx + c);
      });
    }
  }
  std::ranges::copy(dbeta, op.dbeta);
  std::ranges::copy(dgamma, op.dgamma);
}

}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
FEDBENCH_DISPATCH(GroupNorm)
FEDBENCH_DISPATCH(GroupNormGradient)
}  // namespace fedbench::cpu
#endif
