// The settings system.*, compression.* and secure_aggregation. See docs/deployment.md.
#pragma once

#include <string>
#include <vector>

#include "federation/simulation/protocol.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// The clients' speeds and links, which are all that the ensemble has. Each setting also `needs`
/// the given conditions.
void declare_clock(Schema& schema, const std::vector<Setting::Condition>& needs = {});
/// Those, and what only a server that averages has. `federated` holds if a method has a server.
void declare_deployment(Schema& schema, const Setting::Condition& federated);

/// A file must list at least so many clients.
SystemModel read_system(const Settings& settings, std::int64_t clients = 0);
Compression read_compression(const Settings& settings);

/// Sentences on the clock, and on what the protocol does to its updates.
std::vector<std::string> deployment_notes(const Protocol& protocol);
std::string clock_note(const SystemModel& system);

}  // namespace fedbench
