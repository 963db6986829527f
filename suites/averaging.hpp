// The settings of every suite that averages: the methods and their hyperparameters, sampling,
// dropout, faulty clients, privacy and deployment.
#pragma once

#include <string>
#include <vector>

#include "federation/simulation/batch.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// `methods` and `rounds` are the defaults, as TOML. With `sweeps`, each hyperparameter is a list,
/// and its method runs once for each combination. The schema must have `train.*` already.
void declare_averaging(Schema& schema, const std::string& methods, const std::string& rounds,
                       bool sweeps = false);

/// One for each method and each combination of its hyperparameters. The default delta suits a
/// federation of `most_clients`. Of the baselines, only those in `baselines` are accepted.
std::vector<Protocol> read_protocols(const Settings& settings, std::int64_t most_clients,
                                     const std::vector<std::string>& baselines = {});

/// Refuses what cannot work for a federation of so many clients, of which `enrolled` have data.
void check_protocol(const RunContext& context, const Protocol& protocol, const WeightLayout& layout,
                    std::int64_t clients, std::int64_t enrolled);

/// Sentences on the faulty clients, the sampling, and the methods that have an optimiser of their
/// own.
std::vector<std::string> protocol_notes(std::span<const Protocol> protocols);
/// Notes those.
void describe_protocols(const RunContext& context, std::span<const Protocol> protocols);

}  // namespace fedbench
