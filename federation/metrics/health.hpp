#pragma once

#include <cstdint>
#include <string_view>

namespace fedbench {

/// Whether a model has scores, and if not, why. The numbers are stored in checkpoints.
enum class Health : std::int8_t {
  ok = 0,
  diverged = 1,  ///< An update, a weight or a prediction is not finite.
  overflow = 2,  ///< An update is finite, but too large for the exact sum.
};

/// The word in the record's column `status`.
inline std::string_view name_of(Health health) {
  return health == Health::ok ? "ok" : health == Health::diverged ? "diverged" : "overflow";
}

/// Divergence outranks overflow, so the order in which faults are found does not matter.
inline void worsen(Health& health, Health found) {
  if (found != Health::ok && health != Health::diverged) health = found;
}

}  // namespace fedbench
