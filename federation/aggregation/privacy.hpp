// DP-FedAvg, after McMahan et al., "Learning differentially private recurrent language models": who
// takes part in a round, what each update weighs, and how much noise hides it. See docs/privacy.md.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/random.hpp"

namespace fedbench {

struct PrivacyOptions {
  double clip = 0;              ///< The greatest Euclidean length of an update; 0 for plain FedAvg.
  double noise_multiplier = 0;  ///< The noise's deviation over the most that one client can add.
  double sampling_rate = 1;     ///< Each client's chance of taking part in a round.
  double weight_cap = 1;        ///< The examples at which a client reaches its full weight.
  double delta = 1e-5;

  [[nodiscard]] bool enabled() const { return clip > 0; }
  bool operator==(const PrivacyOptions&) const = default;
};

/// DP-SGD, after Abadi et al., "Deep learning with differential privacy". A client's local step is
/// to its samples what a round of DP-FedAvg is to the clients, so PrivateAveraging serves both.
struct SamplePrivacy {
  double clip = 0;  ///< The greatest Euclidean length of a sample's gradient; 0 for no DP-SGD.
  double noise_multiplier = 0;
  double epsilon = 0;  ///< If above 0, each client takes the least noise that meets it.
  double delta = 1e-5;

  [[nodiscard]] bool enabled() const { return clip > 0; }
  bool operator==(const SamplePrivacy&) const = default;
};

/// One federation's rules. A round's update is the sum, over the clients that it samples, of
/// share * (the client's update, clipped), plus noise on every value, added once to the sum over
/// all ranks. A round that samples nobody still gets its noise. Nothing else that a client
/// computed may reach the model.
class PrivateAveraging {
 public:
  /// `clients` counts all who are enrolled, with or without data, and is taken to be public.
  /// Federations whose noise is to be independent need different keys.
  PrivateAveraging(const PrivacyOptions& options, std::int64_t clients, RandomKey key);

  /// Poisson sampling: independent for each round and client.
  [[nodiscard]] bool samples(int round, std::int64_t client) const;
  /// The same for a step's batch among `samples`, in a time that follows the batch's size.
  [[nodiscard]] std::vector<std::int32_t> batch(int step, std::int64_t samples) const;
  /// The divisor is the expected number of clients. Dividing by the number or the size of those
  /// sampled would let one client move every other's share. So a round's shares may exceed 1 in
  /// sum.
  [[nodiscard]] double share(std::int64_t examples) const;
  [[nodiscard]] double weight_cap() const { return options_.weight_cap; }
  [[nodiscard]] double expected_clients() const { return expected_clients_; }
  [[nodiscard]] double clip() const { return options_.clip; }
  [[nodiscard]] double noise_deviation() const;
  [[nodiscard]] RandomKey noise_key(int round) const { return noise_key_.with(round); }
  /// The exact sum's fraction bits: 48, or fewer where all clients plus the noise could wrap it.
  [[nodiscard]] int fraction_bits() const;

 private:
  PrivacyOptions options_;
  double expected_clients_;
  RandomKey sampling_key_;
  RandomKey noise_key_;
};

}  // namespace fedbench
