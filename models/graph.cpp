#include "models/graph.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace fedbench {

std::int64_t Parameter::count() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

Role Parameter::role() const {
  if (part == Part::mean || part == Part::variance) return Role::running_statistic;
  return part == Part::gamma || part == Part::beta ? Role::norm_weight : Role::weight;
}

std::int64_t Graph::parameter_count() const {
  std::int64_t total = 0;
  for (const Parameter& parameter : parameters) {
    if (parameter.role() != Role::running_statistic) total += parameter.count();
  }
  return total;
}

bool Graph::supports_bf16() const {
  return std::ranges::none_of(nodes, [this](const Node& node) {
    if (node.kind != NodeKind::convolution && !nodes.front().flat &&
        std::ranges::count(node.inputs, 0) > 0)
      return true;
    const bool takes_floats =
        node.kind == NodeKind::dropout || (node.kind == NodeKind::scale && node.inputs.size() == 2);
    return takes_floats && !nodes[node.inputs.back()].flat;
  });
}

double Graph::forward_flops() const {
  double total = 0;
  for (const Node& node : nodes) {
    if (node.kind == NodeKind::convolution || node.kind == NodeKind::depthwise ||
        node.kind == NodeKind::dense) {
      total +=
          2.0 * node.shape.rows() * static_cast<double>(parameters[node.parameters[0]].count());
    }
  }
  return total;
}

}  // namespace fedbench
