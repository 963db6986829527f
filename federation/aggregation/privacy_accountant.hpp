// The (epsilon, delta) that rounds of DP-FedAvg, or steps of DP-SGD, spend, by Renyi differential
// privacy.
#pragma once

#include <cstdint>

#include "federation/aggregation/privacy.hpp"

namespace fedbench {

/// The accountant's work grows as 1 / noise_multiplier, and epsilon is in the thousands here.
inline constexpr double kLeastNoiseMultiplier = 0.01;

struct PrivacySpent {
  double epsilon;  ///< Epsilon at the options' delta; infinite without noise.
  double order;    ///< The Renyi order that gave it; NaN without noise.
};

/// Takes about a millisecond at a noise multiplier of 1.
PrivacySpent privacy_spent(const PrivacyOptions& options, std::int64_t rounds);

/// The least noise multiplier, to four digits, that spends at most `epsilon`. It remembers its
/// answers. Throws InputError if none does.
double noise_for(double epsilon, PrivacyOptions options, std::int64_t rounds);

}  // namespace fedbench
