// The ensemble study's tables in the record. The last global ensemble is the record's first final
// method: final_models(record) gives its members and their votes, and WeightStore their files.
#pragma once

#include <string_view>

#include "suites/imaging/image_data.hpp"

namespace fedbench::ensemble {

/// method, model, round, client, split, members, epochs, and metric_columns. `split` is "test", and
/// also "val" for a model that is selected on held-out images. `epochs` is the number run, or -1
/// for an ensemble.
inline constexpr std::string_view kRounds = "rounds";
/// The "test" rows of the central methods, and of the last round's local and global ensembles.
inline constexpr std::string_view kFinal = "final";
/// round, client, slot (0 is the better), model, members, changed (1 if it entered in this round),
/// and its accuracy and loss on the selection split. `model` is as in "rounds".
inline constexpr std::string_view kKept = "kept";
/// round, client, slot, model (the architecture), member (its content hash), vote: the networks of
/// each kept model, in the round in which it entered.
inline constexpr std::string_view kMembers = "members";
/// method, model, image (its place in the data), name, client, label, p0, p1, ...: every test
/// image under each method and model that has a row with client -1 in "final".
inline constexpr std::string_view kPredictions = "predictions";
/// client, split, label, class (its name), n: the images of each hospital.
inline constexpr std::string_view kClients = kClientsTable;
/// model, input_size, parameters, start ("scratch" or the checkpoint's file name).
inline constexpr std::string_view kArchitectures = "architectures";
/// A measurement, outside the digest. round, client, model, rank, images (trained on, over all
/// epochs), seconds: every training job.
inline constexpr std::string_view kJobs = "jobs";
/// A measurement, only where patients are known. image, group: every test image in order, and a
/// number that it shares with its patient's other images.
inline constexpr std::string_view kTestGroups = "test_groups";

// Experiment 1, in round 1 at client -1: each architecture trained on all the data (`model` is its
// name), and the votes of the best two and of all of them.
inline constexpr std::string_view kCentral = "central";
inline constexpr std::string_view kCentralTopTwo = "central_top2";
inline constexpr std::string_view kCentralAll = "central_all";
// Experiment 2, at each client: each architecture in round 1; in round r > 1, the global ensemble
// of round r - 1 after fine-tuning (`model` is "global_r1" in round 2); and in every round the vote
// of the kept models.
inline constexpr std::string_view kLocal = "local";
inline constexpr std::string_view kFineTuned = "fine_tuned";
inline constexpr std::string_view kLocalEnsemble = "local_ensemble";
// Experiment 3, in every round at client -1: the server's ensemble on the whole test set.
inline constexpr std::string_view kGlobalEnsemble = "global_ensemble";

/// The `model` of every other vote.
inline constexpr std::string_view kVote = "ensemble";

}  // namespace fedbench::ensemble
