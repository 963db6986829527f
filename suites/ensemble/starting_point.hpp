// The study's networks, and the checkpoints that they start from.
#pragma once

#include <filesystem>
#include <vector>

#include "federation/ensemble/member_trainer.hpp"
#include "suites/ensemble/options.hpp"

namespace fedbench::ensemble {

std::vector<FederatedModel> build_models(const Options& options, int classes);

/// Each model's checkpoint, or an empty path for one that starts from scratch. Throws InputError if
/// `model.weights` names a folder with no checkpoint for any of them.
std::vector<std::filesystem::path> find_checkpoints(Options& options, const Settings& settings);

/// Under Options::needs_weights, removes each model whose file is empty from both lists. Returns
/// their names.
std::vector<std::string> leave_out_models_without_weights(
    Options& options, std::vector<std::filesystem::path>& files);

}  // namespace fedbench::ensemble
