#include "federation/aggregation/privacy.hpp"

#include <algorithm>

#include "mpi/exact_average.hpp"

namespace fedbench {

PrivateAveraging::PrivateAveraging(const PrivacyOptions& options, std::int64_t clients,
                                   RandomKey key)
    : options_(options),
      expected_clients_(options.sampling_rate * static_cast<double>(clients)),
      sampling_key_(key.with("privacy sampling")),
      noise_key_(key.with("privacy noise")) {}

bool PrivateAveraging::samples(int round, std::int64_t client) const {
  return sampling_key_.with(round).open_uniform(client) < options_.sampling_rate;
}

/// The gaps between the chosen samples are geometric.
std::vector<std::int32_t> PrivateAveraging::batch(int step, std::int64_t samples) const {
  const RandomKey key = sampling_key_.with(step);
  std::vector<std::int32_t> chosen;
  for (double next = -1;;) {
    next += 1 + std::floor(std::log(key.open_uniform(chosen.size())) /
                           std::log1p(-options_.sampling_rate));
    if (next >= static_cast<double>(samples)) return chosen;
    chosen.push_back(static_cast<std::int32_t>(next));
  }
}

double PrivateAveraging::share(std::int64_t examples) const {
  return std::min(static_cast<double>(examples) / options_.weight_cap, 1.0) / expected_clients_;
}

double PrivateAveraging::noise_deviation() const {
  return options_.noise_multiplier * options_.clip / expected_clients_;
}

int PrivateAveraging::fraction_bits() const {
  constexpr double kMaxDeviations = 16;  // What op::AddNoise leaves room for.
  const double largest =
      options_.clip / options_.sampling_rate + kMaxDeviations * noise_deviation();
  return std::min(kWeightFractionBits, 61 - std::ilogb(largest));
}

}  // namespace fedbench
