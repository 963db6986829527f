// How the runs behind two records differ, apart from their results.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "record/record.hpp"

namespace fedbench {

/// The value of what only the other record has. No TOML value reads like it.
inline constexpr std::string_view kNotSet = "(not set)";

struct Difference {
  std::string name, first, second;

  bool operator==(const Difference&) const = default;
};

/// The settings that a run had, as TOML values by key. One that is newer than the record has the
/// value that does what the run did.
std::map<std::string, std::string> settings_of(const Record& record);

/// Every setting that differs, in order of key, with its values as TOML.
std::vector<Difference> settings_differences(const Record& first, const Record& second);

/// Whether its data was read by release 0.1.0's rules, which Record::corrections departs from.
bool has_first_readers(const Record& record);
/// Why such a record's data differs from that of `run`, which has corrections.
std::string corrected_reading(const Record& run);

/// What differs in the fingerprint, which docs/repeatability.md defines: all that can change a
/// digest apart from the settings and the data.
std::vector<Difference> fingerprint_differences(const Record& first, const Record& second);

/// What else differs in the provenance: ranks, hosts, threads, the launcher and so on.
std::vector<Difference> circumstance_differences(const Record& first, const Record& second);

/// The checksums of the files that a run started its models from, in brief; empty if it has none.
std::string starting_weights_of(const Record& record);

/// False for the settings that bear only on time and memory.
bool changes_results(std::string_view suite, std::string_view setting);

}  // namespace fedbench
