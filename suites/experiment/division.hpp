// How the samples are divided into clients and splits.
#pragma once

#include <array>
#include <string_view>

#include "datasets/partition/partition.hpp"
#include "runtime/study.hpp"

namespace fedbench::experiment {

/// Split's values index these.
inline constexpr std::array<std::string_view, 3> kSplits{"train", "val", "test"};
inline constexpr std::string_view kExternal = "external";

struct Division {
  std::vector<std::array<SampleIndices, 3>> clients;  ///< Each one's samples, by Split.
  std::vector<std::string> names;                     ///< The clients', if they have any.
  SampleIndices test;      ///< The whole test set. A site with no training samples has no client.
  SampleIndices external;  ///< The held-out site.
  std::vector<std::string> notes;
};

/// The settings that decide a division, as text. Points that agree on them share their divisions.
std::string division_settings(const Settings& settings);

/// Every rank calls it, in the study's constructor.
PartitionOptions partition_of(const RunContext& context, const Settings& settings,
                              const DatasetIndex& dataset);

/// Every repeat has the same test set: settings are chosen over all repeats, so one's test samples
/// must not be another's validation samples. Throws InputError if the data cannot give what is
/// asked.
Division divide(const DatasetIndex& dataset, const Settings& settings,
                const PartitionOptions& options, int repeat);

/// Whether the data's own val split is used: not if it has under 50 samples and under 1% of all.
bool has_validation_split(const DatasetIndex& dataset);

}  // namespace fedbench::experiment
