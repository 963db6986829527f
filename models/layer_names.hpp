#pragma once

#include <string>
#include <vector>

#include "models/graph.hpp"

namespace fedbench {

/// A name for each node: timm's, such as "layer1.0.conv2", where it has parameters, and otherwise
/// its kind and number, such as "max_pool.3".
std::vector<std::string> layer_names(const Graph& graph);

}  // namespace fedbench
