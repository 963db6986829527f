// Rewrites of a declared graph that do not change what it computes.
#pragma once

#include <vector>

#include "models/graph.hpp"

namespace fedbench {

/// For each value, the nodes that read it, in order.
std::vector<std::vector<Value>> readers_of(const std::vector<Node>& nodes);

/// Folds a residual sum into the batch norm before it, and an activation into either of those or a
/// bias. Drops every node that nothing then needs.
std::vector<Node> fuse(std::vector<Node> nodes);

/// A concatenation moves nothing: each part is produced in its slice of the whole. This inserts a
/// copy for each part that cannot be produced there.
std::vector<Node> copy_into_concatenations(const std::vector<Node>& nodes);

}  // namespace fedbench
