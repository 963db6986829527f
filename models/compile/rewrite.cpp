#include "models/compile/rewrite.hpp"

#include <algorithm>
#include <utility>

namespace fedbench {
namespace {

/// Whether `node`, a combine without a bias, can be done by the producer of one of its inputs.
bool absorbs(const Node& producer, const Node& node) {
  if (producer.activation != Activation::none || producer.stage != node.stage) return false;
  const bool is_norm =
      producer.kind == NodeKind::batch_norm || producer.kind == NodeKind::group_norm;
  if (node.inputs.size() == 2) return is_norm && producer.inputs.size() == 1;
  return is_norm || producer.kind == NodeKind::combine;
}

Value append_renumbered(std::vector<Node>& nodes, Node node, const std::vector<Value>& numbers) {
  for (Value& input : node.inputs) input = numbers[input];
  nodes.push_back(std::move(node));
  return static_cast<Value>(nodes.size()) - 1;
}

/// Drops the nodes that the logits do not depend on.
std::vector<Node> without_unused(const std::vector<Node>& nodes) {
  std::vector<bool> used(nodes.size());
  used.back() = true;
  for (auto value = std::ssize(nodes) - 1; value > 0; --value) {
    if (!used[value]) continue;
    for (const Value input : nodes[value].inputs) used[input] = true;
  }
  std::vector<Node> kept;
  std::vector<Value> numbers(nodes.size());
  for (Value value = 0; value < std::ssize(nodes); ++value) {
    if (used[value]) numbers[value] = append_renumbered(kept, nodes[value], numbers);
  }
  return kept;
}

/// Whether `part` can be written straight into its slice of `whole`. Some ops need contiguous
/// tensors, a later reader's gradient would precede the whole's, and a part has only one location.
bool can_lie_in(const std::vector<Node>& nodes, Value whole, Value part,
                const std::vector<Value>& readers) {
  const NodeKind producer = nodes[part].kind;
  const auto readers_of_kind = [&](NodeKind kind) {
    return std::ranges::count_if(readers, [&](Value reader) { return nodes[reader].kind == kind; });
  };
  const auto is_spared = [&](NodeKind kind) {
    return producer != kind && readers_of_kind(kind) == 0;
  };
  return is_spared(NodeKind::convolution) && is_spared(NodeKind::dropout) &&
         producer != NodeKind::input && readers_of_kind(NodeKind::scale) == 0 &&
         readers.back() == whole && readers_of_kind(NodeKind::concat) == 1;
}

}  // namespace

std::vector<std::vector<Value>> readers_of(const std::vector<Node>& nodes) {
  std::vector<std::vector<Value>> readers(nodes.size());
  for (Value value = 0; value < std::ssize(nodes); ++value) {
    for (const Value input : nodes[value].inputs) readers[input].push_back(value);
  }
  return readers;
}

std::vector<Node> fuse(std::vector<Node> nodes) {
  const auto readers = readers_of(nodes);
  for (Node& node : nodes) {
    if (node.kind != NodeKind::combine || !node.parameters.empty()) continue;
    const auto producer = std::ranges::find_if(node.inputs, [&](Value input) {
      return readers[input].size() == 1 && absorbs(nodes[input], node);
    });
    if (producer == node.inputs.end()) continue;
    // The fused node takes the later position, where every input is ready.
    Node fused = nodes[*producer];
    node.inputs.erase(producer);
    fused.inputs.insert(fused.inputs.end(), node.inputs.begin(), node.inputs.end());
    fused.activation = node.activation;
    node = std::move(fused);
  }
  return without_unused(nodes);
}

std::vector<Node> copy_into_concatenations(const std::vector<Node>& nodes) {
  const auto readers = readers_of(nodes);
  std::vector<Node> result;
  std::vector<Value> numbers(nodes.size());
  for (Value value = 0; value < std::ssize(nodes); ++value) {
    Node node = nodes[value];
    for (Value& input : node.inputs) {
      if (node.kind == NodeKind::concat && !can_lie_in(nodes, value, input, readers[input])) {
        const Node copy{NodeKind::combine, {input}, nodes[input].shape, false, node.stage};
        input = append_renumbered(result, copy, numbers);
      } else {
        input = numbers[input];
      }
    }
    numbers[value] = static_cast<Value>(result.size());
    result.push_back(std::move(node));
  }
  return result;
}

}  // namespace fedbench
