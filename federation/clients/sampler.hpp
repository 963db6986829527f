// Who takes part in a round. It follows from the keys alone, so every rank knows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "federation/aggregation/privacy.hpp"
#include "federation/clients/client_source.hpp"

namespace fedbench {

struct Participation {
  /// The share of the enrolled clients that a round invites, rounded down, but at least one.
  double sampling = 1;
  double dropout = 0;  ///< The chance that an invited client does not report.

  [[nodiscard]] std::int64_t invited_of(std::int64_t enrolled) const;
};

class Sampler {
 public:
  /// With `privacy`, each client is invited independently, in place of `sampling`.
  Sampler(const ClientSource& source, Participation participation, RandomKey key,
          std::optional<PrivateAveraging> privacy)
      : source_(&source), participation_(participation), key_(key), privacy_(privacy) {}

  /// Draws a round's clients, for the calls below.
  void draw(int round);
  /// All enrolled clients, in the order in which the drawn round would invite them.
  [[nodiscard]] std::vector<std::int32_t> order() const;
  /// Replaces the drawn round's clients by a timeline's. Both lists are in ascending order.
  void overrule(std::vector<std::int32_t> invited, std::vector<std::int32_t> reporting) {
    listed_ = {std::move(invited), std::move(reporting)};
  }
  [[nodiscard]] bool is_poisson() const { return privacy_.has_value(); }

  [[nodiscard]] bool invites(std::int64_t client) const {
    if (listed_) return std::ranges::binary_search(listed_->first, client);
    if (privacy_) return source_->is_enrolled(client) && privacy_->samples(round_, client);
    return invited_.empty() ? source_->is_enrolled(client) : invited_[client];
  }
  /// Whether it is invited, and does not drop out.
  [[nodiscard]] bool reports(std::int64_t client) const {
    if (listed_) return std::ranges::binary_search(listed_->second, client);
    return invites(client) && !drops_out(client);
  }
  [[nodiscard]] bool drops_out(std::int64_t client) const {
    return participation_.dropout > 0 && dropout_key_.open_uniform(client) < participation_.dropout;
  }
  /// The clients that report, in ascending order; there may be none.
  [[nodiscard]] std::vector<std::int32_t> reporting() const;

 private:
  const ClientSource* source_;
  Participation participation_;
  RandomKey key_;
  std::optional<PrivateAveraging> privacy_;
  int round_ = 0;
  RandomKey dropout_key_;
  std::optional<std::pair<std::vector<std::int32_t>, std::vector<std::int32_t>>> listed_;
  std::vector<bool> invited_;  ///< Empty if all who are enrolled are.
};

}  // namespace fedbench
