// The experiment's tables in the record; docs/experiment.md lists their columns. A *run* is one
// method, under one condition, with one value of each tuned setting, in one repeat.
#pragma once

#include <cstdint>

namespace fedbench::experiment {

// These grow run by run.
inline constexpr const char* kRounds = "rounds";
inline constexpr const char* kRuns = "runs";
inline constexpr const char* kCandidates =
    "candidates";  ///< As "final", for every run, chosen or not.
inline constexpr const char* kPredictions = "predictions";
inline constexpr const char* kWeights = "weights";
inline constexpr const char* kCosts = "costs";  ///< A measurement.

// These follow from those, once every run has ended.
inline constexpr const char* kFinal = "final";
inline constexpr const char* kSummary = "summary";
inline constexpr const char* kPaired = "paired";
inline constexpr const char* kPublished = "published";

/// A measurement: the notes that a table's caption needs.
inline constexpr const char* kSetup = "setup";

/// A client's accuracy on fewer test samples says too little to count as the worst.
inline constexpr std::int64_t kFewestClientSamples = 10;

// A table's preprocessing.
inline constexpr const char* kFeatures = "features";
inline constexpr const char* kScaling = "scaling";

}  // namespace fedbench::experiment
