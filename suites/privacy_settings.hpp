// The settings `privacy.*`, and the guarantee in the record, for every suite that averages.
#pragma once

#include <cstdint>
#include <string_view>

#include "federation/simulation/batch.hpp"
#include "runtime/study.hpp"

namespace fedbench {

void declare_privacy(Schema& schema);

/// Throws InputError for a bad value, or for one that would have no effect without `privacy.clip`.
PrivacyOptions read_privacy(const Settings& settings, std::int64_t clients);
SamplePrivacy read_sample_privacy(const Settings& settings);
/// Refuses a delta or an epsilon that DP-SGD cannot have at clients of these sizes.
void check_sample_privacy(const RunContext& context, const Protocol& protocol,
                          std::span<const std::int64_t> sizes);
/// A run's epsilon and delta, if it has them.
Row privacy_columns(const Protocol& protocol, std::span<const std::int64_t> sizes);
/// Refuses a new run whose delta is above 1 / `clients`.
void require_small_delta(const RunContext& context, const PrivacyOptions& options,
                         std::int64_t clients);

/// Throws InputError if privacy is asked for. `why` ends "privacy.clip = 1 cannot be used: ".
void refuse_privacy(const Settings& settings, std::string_view why);

/// Where privacy is on, writes the result table "privacy", and a note that `run` and `show`
/// print, for each length of federation. `uncovered` names what else the suite releases, and ends
/// "It does not cover ", without a full stop. DP-SGD needs the clients' `sizes`.
void state_privacy(Record& record, std::span<const Protocol> protocols, std::string_view uncovered,
                   std::span<const std::int64_t> sizes = {});

}  // namespace fedbench
