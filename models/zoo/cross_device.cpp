// The small CNN that cross-device benchmarks train on CIFAR-10.
#include "models/zoo/cross_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "kernels/error.hpp"
#include "models/zoo/zoo.hpp"

namespace fedbench::zoo {
namespace {

/// The hidden layer grows with the pixels: at this size and full width it has 31 million weights.
constexpr int kLargestInput = 128;
constexpr float kMapDropout = 0.25F;

/// The builder has dropout and dense layers only after global pooling. So the hidden layer is
/// declared as two pools that change nothing and a convolution over the whole map, which this turns
/// into dropout, a flattening and a matrix product. The filter's storage, [out, height, width, in],
/// is already the matrix for a flattened map, and is saved in the order of PyTorch's flattening.
void make_hidden_layer_dense(Graph& graph) {
  const auto first = std::ranges::find(graph.nodes, NodeKind::average_pool, &Node::kind);
  Node& dropout = first[0];
  Node& flatten = first[1];
  Node& dense = first[2];
  dropout.kind = NodeKind::dropout;
  dropout.rate = kMapDropout;
  // Dropout takes its values as one run, so at a rate of 0 it only gives them another shape.
  flatten.kind = NodeKind::dropout;
  flatten.shape = {.channels = static_cast<int>(dropout.shape.size())};
  dense.kind = NodeKind::dense;
  flatten.flat = dense.flat = true;
  graph.parameters[dense.parameters.front()].part = Part::matrix;
}

}  // namespace

Graph cross_device_cnn(const Architecture& architecture, const ModelSpec& spec) {
  if (spec.input_size > kLargestInput) {
    throw InputError(fmt::format("{} takes images of {} pixels at most, and usually 32, not {}",
                                 architecture.name, kLargestInput, spec.input_size));
  }
  const int side = std::max(spec.input_size, architecture.smallest_input);
  GraphBuilder net(side, architecture.normalisation);
  const auto layer = [&](const std::string& name, Value x, int filters, int window) {
    x = net.convolution(name, x, scaled(filters, spec.width), square(window));
    return net.relu(net.bias(name, x));
  };
  Value x = layer("conv1", GraphBuilder::input(), 32, 3);
  x = net.max_pool(layer("conv2", x, 64, 3), square(2, 2));
  net.next_stage();
  x = net.average_pool(net.average_pool(x, square(1)), square(1));
  x = net.global_pool(layer("fc1", x, 128, (side - 4) / 2));
  net.next_stage();
  net.dense(std::string(architecture.classifier), net.dropout(x, spec.dropout),
            spec.loss == LossKind::binary ? 1 : spec.classes);

  Graph graph = std::move(net).finish(spec.loss);
  make_hidden_layer_dense(graph);
  return graph;
}

}  // namespace fedbench::zoo
