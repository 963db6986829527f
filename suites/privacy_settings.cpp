#include "suites/privacy_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "federation/aggregation/privacy_accountant.hpp"
#include "record/record.hpp"
#include "runtime/study.hpp"

namespace fedbench {
namespace {

/// Epsilon, rounded up to four digits: a guarantee is never printed as stronger than it is.
double rounded_up(double epsilon) {
  if (epsilon == 0) return 0;
  const double unit = std::pow(10.0, std::floor(std::log10(epsilon)) - 3);
  return std::ceil(epsilon / unit) * unit;
}

void state_guarantee(Record& record, const PrivacyOptions& options, std::int64_t rounds,
                     const std::vector<std::string>& methods, std::string_view uncovered) {
  const PrivacySpent spent = privacy_spent(options, rounds);
  record.results["privacy"].append({{"epsilon", spent.epsilon},
                                    {"delta", options.delta},
                                    {"rounds", rounds},
                                    {"sampling_rate", options.sampling_rate},
                                    {"noise_multiplier", options.noise_multiplier},
                                    {"clip", options.clip},
                                    {"weight_cap", options.weight_cap},
                                    {"order", spent.order}});
  if (options.noise_multiplier == 0) {
    record.notes.push_back(
        fmt::format("Updates are clipped to length {}, but privacy.noise_multiplier is 0, so there "
                    "is no privacy guarantee.",
                    options.clip));
    return;
  }
  record.notes.push_back(fmt::format(
      "DP-FedAvg: epsilon = {:.4g} at delta = {:g}, for one client's data in one federation of {} "
      "{} of {} (sampling rate {:g}, clip {:g}, noise multiplier {:g}).",
      rounded_up(spent.epsilon), options.delta, rounds, rounds == 1 ? "round" : "rounds",
      fmt::join(methods, " or "), options.sampling_rate, options.clip, options.noise_multiplier));
  record.notes.push_back(
      fmt::format("It does not cover {}. The noise follows from the seed, so this simulates the "
                  "guarantee and protects nobody.",
                  uncovered));
}

}  // namespace

void declare_privacy(Schema& schema) {
  // clang-format off
  schema.add({
    Setting("privacy.clip", "0.0", "The greatest L2 norm of an update. 0 leaves DP-FedAvg off.")
        .range(0, 1e4),
    Setting("privacy.noise_multiplier", "0.0", "The noise, over the most that one client can add.")
        .range(0, 1e4),
    Setting("privacy.sampling_rate", "1.0", "Each client's chance of taking part in a round.")
        .range(1e-6, 1),
    Setting("privacy.weight_cap", "1.0", "A client's weight grows with its examples up to so many.")
        .range(1, 1e9),
    Setting("privacy.delta", "0.0", "The guarantee's delta. 0 means min(1e-5, 0.1 / clients).").below_one()});
  // clang-format on
}

PrivacyOptions read_privacy(const Settings& settings, std::int64_t clients) {
  PrivacyOptions options{.clip = settings.real("privacy.clip"),
                         .noise_multiplier = settings.real("privacy.noise_multiplier"),
                         .sampling_rate = settings.real("privacy.sampling_rate"),
                         .weight_cap = settings.real("privacy.weight_cap"),
                         .delta = settings.real("privacy.delta")};
  // Below this, rounding to the exact sum's units would be a visible part of a clipped update.
  constexpr double kLeastClip = 1e-6;
  if (options.enabled() && options.clip < kLeastClip) {
    settings.refuse("privacy.clip", fmt::format("must be 0, or at least {}", kLeastClip));
  }
  if (options.noise_multiplier > 0 && options.noise_multiplier < kLeastNoiseMultiplier) {
    settings.refuse("privacy.noise_multiplier",
                    fmt::format("must be 0, or at least {}", kLeastNoiseMultiplier));
  }
  if (options.delta == 0) {
    options.delta = PrivacyOptions{}.delta;
    if (options.enabled())
      options.delta = std::min(options.delta, 0.1 / static_cast<double>(clients));
  }
  if (!options.enabled() && options != PrivacyOptions{}) {
    settings.refuse("privacy.clip",
                    "leaves DP-FedAvg off, so the other privacy settings would do nothing: set it "
                    "to the longest update that a client may send, such as 1");
  }
  return options;
}

void require_small_delta(const RunContext& context, const PrivacyOptions& options,
                         std::int64_t clients) {
  if (!context.is_new || !options.enabled() || options.delta <= 1 / static_cast<double>(clients))
    return;
  context.settings.refuse("privacy.delta",
                          fmt::format("must be at most one over the {} clients, or publishing a "
                                      "client's data whole would meet it",
                                      clients));
}

void refuse_privacy(const Settings& settings, std::string_view why) {
  if (read_privacy(settings, 1).enabled()) {
    settings.refuse("privacy.clip", fmt::format("cannot be used: {}", why));
  }
}

void state_privacy(Record& record, std::span<const Protocol> protocols,
                   std::string_view uncovered) {
  std::map<int, std::vector<std::string>> by_rounds;
  PrivacyOptions options;
  for (const Protocol& protocol : protocols) {
    if (!protocol.privacy.enabled() || find_method(protocol.method).is_baseline()) continue;
    by_rounds[protocol.aggregations()].push_back(protocol.method);
    options = protocol.privacy;
  }
  for (const auto& [rounds, methods] : by_rounds)
    state_guarantee(record, options, rounds, distinct(methods), uncovered);
  record.notes = distinct(record.notes);
}

}  // namespace fedbench
