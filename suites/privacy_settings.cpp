#include "suites/privacy_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "core/number_text.hpp"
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

void state_guarantee(Record& record, const Guarantee& guarantee, bool of_samples,
                     const std::vector<std::string>& methods, std::string_view uncovered) {
  const auto& [options, rounds, spent] = guarantee;
  record.results["privacy"].append(Row{{"epsilon", spent.epsilon},
                                       {"delta", options.delta},
                                       {"rounds", rounds},
                                       {"sampling_rate", options.sampling_rate},
                                       {"noise_multiplier", options.noise_multiplier},
                                       {"clip", options.clip},
                                       {"weight_cap", options.weight_cap},
                                       {"order", spent.order}} +
                                   (of_samples ? Row{{"unit", "sample"}} : Row{}));
  if (options.noise_multiplier == 0) {
    record.notes.push_back(
        fmt::format("{} are clipped to length {}, but privacy.noise_multiplier is 0, so there is "
                    "no privacy guarantee.",
                    of_samples ? "Gradients" : "Updates", options.clip));
    return;
  }
  const std::string subject =
      of_samples
          ? fmt::format(
                "one training sample in one federation of {}, at the client that spends most: {}",
                fmt::join(methods, " or "), counted(static_cast<double>(rounds), "step"))
          : fmt::format("one client's data in one federation of {} {} of {}", rounds,
                        rounds == 1 ? "round" : "rounds", fmt::join(methods, " or "));
  record.notes.push_back(
      fmt::format("{}: epsilon = {:.4g} at delta = {:g}, for {} (sampling rate {:g}, clip {:g}, "
                  "noise multiplier {:g}).",
                  of_samples ? "DP-SGD" : "DP-FedAvg", rounded_up(spent.epsilon), options.delta,
                  subject, options.sampling_rate, options.clip, options.noise_multiplier));
  record.notes.push_back(
      fmt::format("It does not cover {}{}. The noise follows from the seed, so this simulates the "
                  "guarantee and protects nobody.",
                  of_samples ? "a patient's several samples together, the clients' numbers of "
                               "samples, the training losses, "
                             : "",
                  uncovered));
}

bool is_by_sample(const Settings& settings) { return settings.text("privacy.unit") == "sample"; }

/// The settings as they are, whichever the unit.
PrivacyOptions read_as_given(const Settings& settings) {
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
  const bool has_target = settings.real("privacy.epsilon") > 0;
  if (has_target && options.noise_multiplier > 0)
    settings.refuse("privacy.epsilon", "sets the noise: leave out privacy.noise_multiplier");
  if (options.delta == 0) options.delta = PrivacyOptions{}.delta;
  if (!options.enabled() && (options != PrivacyOptions{} || has_target || is_by_sample(settings))) {
    settings.refuse("privacy.clip",
                    is_by_sample(settings)
                        ? "leaves DP-SGD off, so the other privacy settings would do nothing: set "
                          "it to the longest gradient of a sample, such as 1"
                        : "leaves DP-FedAvg off, so the other privacy settings would do nothing: "
                          "set it to the longest update that a client may send, such as 1. Among a "
                          "few hospitals, also set privacy.unit=sample");
  }
  return options;
}

}  // namespace

void declare_privacy(Schema& schema) {
  // clang-format off
  schema.add({
    Setting("privacy.unit", "'client'", "What is hidden: a client by DP-FedAvg, or a sample by DP-SGD.")
        .one_of({"client", "sample"}),
    Setting("privacy.clip", "0.0", "The greatest L2 norm of a unit's update or gradient. 0 leaves privacy off.")
        .range(0, 1e4),
    Setting("privacy.epsilon", "0.0", "A target, from which the noise is worked out; 0 for none.")
        .range(0, 1e3),
    Setting("privacy.noise_multiplier", "0.0", "The noise, over the most that one unit can add.")
        .range(0, 1e4),
    Setting("privacy.sampling_rate", "1.0", "Each client's chance of taking part in a round.")
        .range(1e-6, 1).when("privacy.unit", "client"),
    Setting("privacy.weight_cap", "1.0", "A client's weight grows with its examples up to so many.")
        .range(1, 1e9).when("privacy.unit", "client"),
    Setting("privacy.delta", "0.0", "The guarantee's delta. 0 means 1e-5 or, for clients, 0.1 / their number if less.").below_one()});
  // clang-format on
}

PrivacyOptions read_privacy(const Settings& settings, std::int64_t clients) {
  PrivacyOptions options = read_as_given(settings);
  if (is_by_sample(settings)) return {};
  if (options.enabled() && settings.real("privacy.delta") == 0)
    options.delta = std::min(options.delta, 0.1 / static_cast<double>(clients));
  return options;
}

SamplePrivacy read_sample_privacy(const Settings& settings) {
  if (!is_by_sample(settings)) return {};
  if (settings.has("train.class_weights") && settings.text("train.class_weights") != "none")
    settings.refuse(
        "train.class_weights",
        "would count each client's private labels, so DP-SGD takes none: set it to none");
  const PrivacyOptions options = read_as_given(settings);
  return {options.clip, options.noise_multiplier, settings.real("privacy.epsilon"), options.delta};
}

void check_sample_privacy(const RunContext& context, const Protocol& protocol,
                          std::span<const std::int64_t> sizes) {
  if (!protocol.has_private_steps()) return;
  if (const std::int64_t most = std::ranges::max(sizes);
      protocol.sample_privacy.delta * static_cast<double>(most) > 1) {
    context.settings.refuse("privacy.delta",
                            fmt::format("must be at most one over the {} samples of the largest "
                                        "client, or publishing a sample whole would meet it",
                                        most));
  }
  (void)protocol.guarantee(sizes);  // It refuses an epsilon that no noise gives.
}

Row privacy_columns(const Protocol& protocol, std::span<const std::int64_t> sizes) {
  const std::optional<Guarantee> guarantee = protocol.guarantee(sizes);
  return guarantee ? Row{{"epsilon", guarantee->spent.epsilon}, {"delta", guarantee->options.delta}}
                   : Row{};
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
  if (read_as_given(settings).enabled()) {
    settings.refuse("privacy.clip", fmt::format("cannot be used: {}", why));
  }
}

void state_privacy(Record& record, std::span<const Protocol> protocols, std::string_view uncovered,
                   std::span<const std::int64_t> sizes) {
  std::map<std::pair<std::int64_t, double>, std::pair<Guarantee, std::vector<std::string>>>
      by_steps;
  for (const Protocol& protocol : protocols) {
    const std::optional<Guarantee> guarantee = protocol.guarantee(sizes);
    if (!guarantee) continue;
    auto& [shared, methods] = by_steps[{guarantee->steps, guarantee->options.sampling_rate}];
    shared = *guarantee;
    methods.push_back(protocol.method);
  }
  for (const auto& [steps, alike] : by_steps)
    state_guarantee(record, alike.first, protocols.front().sample_privacy.enabled(),
                    distinct(alike.second), uncovered);
  record.notes = distinct(record.notes);
}

}  // namespace fedbench
