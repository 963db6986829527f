#include "models/layer_names.hpp"

#include <fmt/format.h>

#include <array>

namespace fedbench {

std::vector<std::string> layer_names(const Graph& graph) {
  constexpr std::array kKinds{"input",    "convolution",  "depthwise",   "batch_norm", "combine",
                              "max_pool", "average_pool", "global_pool", "concat",     "dropout",
                              "dense",    "group_norm",   "activate",    "scale"};
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.parameters.empty()) {
      names.push_back(
          fmt::format("{}.{}", kKinds.at(static_cast<std::size_t>(node.kind)), names.size()));
    } else {
      const std::string& tensor = graph.parameters[node.parameters.front()].name;
      names.push_back(tensor.substr(0, tensor.rfind('.')));
    }
  }
  return names;
}

}  // namespace fedbench
