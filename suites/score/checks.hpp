// Comparisons that the parts share. Each throws CheckFailed, and fails on NaN.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.hpp"
#include "core/sha256.hpp"

namespace fedbench::score {

/// Requires |got - wanted| <= tolerance * |wanted - origin| in the L2 norm; an empty origin is
/// zeros. Single values may differ far more: over many steps or layers, rounding puts some sum on
/// the other side of ReLU's kink.
inline void require_near(std::string_view what, std::span<const float> got,
                         std::span<const float> wanted, std::span<const float> origin,
                         double tolerance) {
  double error = 0;
  double length = 0;
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    error = std::hypot(error, got[at] - wanted[at]);
    length = std::hypot(length, wanted[at] - (origin.empty() ? 0 : origin[at]));
  }
  if (error <= tolerance * length) return;
  throw CheckFailed("{} is {:.3g} from the reference's, whose length is {:.3g}", what, error,
                    length);
}

/// Requires every pass's results to be finite, and bit for bit those of the first pass.
class RepeatedResult {
 public:
  void require(std::string_view what, std::span<const float> values) {
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      throw CheckFailed("{} are not finite", what);
    }
    const std::string hash = Sha256().add(std::as_bytes(values)).finish();
    if (first_.empty()) first_ = hash;
    if (hash != first_) throw CheckFailed("{} differ from pass to pass", what);
  }

 private:
  std::string first_;
};

}  // namespace fedbench::score
