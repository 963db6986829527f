// The study's images, their quality, and their divisions among clients and outsiders.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/images/quality.hpp"
#include "suites/strategies/options.hpp"

namespace fedbench::strategies {

/// A client's images, by Split. The validation and test images may be none.
using ClientImages = std::array<SampleIndices, 3>;
inline constexpr std::array<std::string_view, 3> kSplitNames{"train", "val", "test"};
inline constexpr std::string_view kExternalTest = "outsider";

struct Division {
  std::string distribution;
  int repeat = 0;
  std::vector<ClientImages> clients;
  SampleIndices external_test;
};

/// Repeat r draws what a run with the seed `seed + r` draws.
RandomKey repeat_key(const RunContext& context, int repeat);

/// Sets `options.partition`, unless the distributor divides the images.
void settle_partition(DataOptions& options, const DatasetIndex& dataset, const RunContext& context);

/// The sources of each client's base, under the distributor.
std::vector<std::vector<std::string>> bases_of(const DatasetIndex& dataset,
                                               const DataOptions& options);

/// An entry for each sample. The ranks and their threads share the estimator's work.
std::vector<ImageQuality> grade_images(const DatasetIndex& dataset, const DataOptions& options,
                                       const RunContext& context);

/// One for each repeat and recipe. Throws InputError if the data cannot give what is asked.
std::vector<Division> divide_images(const DatasetIndex& dataset,
                                    std::span<const ImageQuality> qualities, const Options& options,
                                    const RunContext& context);

}  // namespace fedbench::strategies
