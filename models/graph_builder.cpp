#include "models/graph_builder.hpp"

#include <fmt/format.h>

#include <numeric>
#include <stdexcept>
#include <utility>

#include "core/error.hpp"
#include "models/compile/rewrite.hpp"

namespace fedbench {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(fmt::format("bad model declaration: {}", rule));
}

/// Lays out from `offset` on the parameters that `belongs` accepts, and returns where they end.
template <class Belongs>
std::int64_t place(std::vector<Parameter>& parameters, std::int64_t offset, Belongs belongs) {
  for (Parameter& parameter : parameters) {
    if (!belongs(parameter)) continue;
    parameter.offset = offset;
    offset += round_up(parameter.count(), kParameterAlignment);
  }
  return offset;
}

void lay_out_weights(Graph& graph) {
  const auto filter = [](const Parameter& one) { return one.storage == Storage::filter; };
  const auto statistic = [](const Parameter& one) { return one.role() == Role::running_statistic; };
  const auto other = [&](const Parameter& one) { return !filter(one) && !statistic(one); };
  graph.filters_end = place(graph.parameters, 0, filter);
  graph.trainable_end = place(graph.parameters, graph.filters_end, other);
  graph.size = place(graph.parameters, graph.trainable_end, statistic);
}

}  // namespace

GraphBuilder::GraphBuilder(int input_size, Normalisation normalisation, ModelVariant variant)
    : variant_(std::move(variant)) {
  graph_.normalisation = normalisation;
  graph_.nodes.push_back(variant_.features > 0
                             ? Node{.shape = {.channels = variant_.features}, .flat = true}
                             : Node{.shape = {1, input_size, input_size, variant_.channels}});
}

int GraphBuilder::channels(Value value) const { return graph_.nodes.at(value).shape.channels; }

Node& GraphBuilder::append(NodeKind kind, std::vector<Value> inputs) {
  const Node& first = graph_.nodes.at(inputs.at(0));
  Node node{kind, std::move(inputs), first.shape, first.flat, graph_.stages - 1};
  return graph_.nodes.emplace_back(std::move(node));
}

Value GraphBuilder::slide(NodeKind kind, Value x, Window window, int channels) {
  Node& node = append(kind, {x});
  require(!node.flat, "windows come before global pooling");
  if (node.shape.height + 2 * window.pad_height < window.height ||
      node.shape.width + 2 * window.pad_width < window.width) {
    throw InputError("a {0}x{0} input is too small: a {1}x{2} window meets a {3}x{4} map",
                     graph_.input_size(), window.height, window.width, node.shape.height,
                     node.shape.width);
  }
  node.window = window;
  node.shape = window.output(node.shape, channels);
  return last();
}

void GraphBuilder::attach(std::string name, std::vector<std::int64_t> shape, Part part,
                          Storage storage) {
  graph_.nodes.back().parameters.push_back(static_cast<int>(graph_.parameters.size()));
  graph_.parameters.push_back(
      {std::move(name), std::move(shape), part, storage, graph_.stages - 1});
}

Value GraphBuilder::convolution(const std::string& name, Value x, int filters, Window window,
                                int groups) {
  const int inputs = channels(x);
  require(inputs % groups == 0 && filters % groups == 0, "groups divide both channel counts");
  const bool depthwise = groups == inputs && groups == filters && window.stride <= 2 &&
                         window == op::depthwise_window(window.stride);
  slide(depthwise ? NodeKind::depthwise : NodeKind::convolution, x, window, filters);
  graph_.nodes.back().groups = groups;
  attach(name + ".weight", {filters, inputs / groups, window.height, window.width}, Part::kernel,
         depthwise ? Storage::depthwise : Storage::filter);
  return last();
}

Value GraphBuilder::bias(const std::string& name, Value x) {
  append(NodeKind::combine, {x});
  attach(name + ".bias", {channels(x)}, Part::bias);
  return last();
}

Value GraphBuilder::batch_norm(const std::string& name, Value x, float epsilon, float momentum) {
  if (variant_.groups > 0)
    return group_norm(name, x, std::gcd(channels(x), variant_.groups), epsilon);
  group_norm(name, x, 1, epsilon);
  Node& node = graph_.nodes.back();
  node.kind = NodeKind::batch_norm;
  node.momentum = momentum;
  attach(name + ".running_mean", {channels(x)}, Part::mean);
  attach(name + ".running_var", {channels(x)}, Part::variance);
  return last();
}

Value GraphBuilder::group_norm(const std::string& name, Value x, int groups, float epsilon) {
  require(groups == 0 || channels(x) % groups == 0, "a norm's groups divide its channels");
  Node& node = append(NodeKind::group_norm, {x});
  node.epsilon = epsilon;
  node.groups = groups;
  attach(name + ".weight", {channels(x)}, Part::gamma);
  attach(name + ".bias", {channels(x)}, Part::beta);
  return last();
}

Value GraphBuilder::activate(Value x, Curve curve) {
  append(NodeKind::activate, {x}).curve = curve;
  return last();
}

Value GraphBuilder::scale(const std::string& name, Value x) {
  append(NodeKind::scale, {x});
  attach(name + ".weight", {channels(x)}, Part::scale);
  return last();
}

Value GraphBuilder::multiply(Value x, Value factors) {
  if (node(x).flat && !node(factors).flat) std::swap(x, factors);
  require(
      node(factors).flat ? channels(factors) == channels(x) : node(factors).shape == node(x).shape,
      "a product's factors have one shape, or one is flat with the other's channels");
  append(NodeKind::scale, {x, factors});
  return last();
}

Value GraphBuilder::relu(Value x) {
  append(NodeKind::combine, {x}).activation = Activation::relu;
  return last();
}

Value GraphBuilder::relu6(Value x) {
  append(NodeKind::combine, {x}).activation = Activation::relu6;
  return last();
}

Value GraphBuilder::add(Value first, Value second) {
  const Node& sum = append(NodeKind::combine, {first, second});
  const Node& other = graph_.nodes.at(second);
  require(sum.shape == other.shape && sum.flat == other.flat, "a sum's terms have one shape");
  return last();
}

Value GraphBuilder::concat(const std::vector<Value>& parts) {
  Node& whole = append(NodeKind::concat, parts);
  whole.shape.channels = 0;
  for (const Value part : parts) {
    const Node& node = graph_.nodes.at(part);
    require(!node.flat && node.shape.height == whole.shape.height &&
                node.shape.width == whole.shape.width,
            "a concatenation's parts are maps of one size");
    whole.shape.channels += node.shape.channels;
  }
  return last();
}

Value GraphBuilder::max_pool(Value x, Window window) {
  require(window.height * window.width <= 256, "a maximum's place in its window fits a byte");
  return slide(NodeKind::max_pool, x, window, channels(x));
}

Value GraphBuilder::average_pool(Value x, Window window) {
  return slide(NodeKind::average_pool, x, window, channels(x));
}

Value GraphBuilder::global_pool(Value x) {
  Node& node = append(NodeKind::global_pool, {x});
  node.shape.height = node.shape.width = 1;
  node.flat = true;
  return last();
}

/// A flatten is a dropout of rate 0: that op sees a flat array, so only the shape changes.
Value GraphBuilder::flatten(Value x) {
  Node& node = append(NodeKind::dropout, {x});
  node.shape = {.channels = static_cast<int>(node.shape.size())};
  node.flat = true;
  return last();
}

Value GraphBuilder::start_at_zero(Value layer) {
  require(!graph_.nodes.at(layer).parameters.empty(), "a layer that starts at zero has a weight");
  graph_.parameters[graph_.nodes[layer].parameters.front()].starts_at_zero = true;
  return layer;
}

Value GraphBuilder::dropout(Value x, float rate) {
  require(rate >= 0 && rate < 1, "dropout's rate is in [0, 1)");
  if (rate == 0) return x;
  append(NodeKind::dropout, {x}).rate = rate;
  return last();
}

Value GraphBuilder::dense(const std::string& name, Value x, int outputs, bool with_bias) {
  require(graph_.nodes.at(x).flat, "a dense layer follows global_pool or flatten");
  Value source = x;
  while (graph_.nodes[source].flat && graph_.nodes[source].kind == NodeKind::dropout) {
    source = graph_.nodes[source].inputs.front();
  }
  const Node flattened = graph_.nodes[source];
  append(NodeKind::dense, {x}).shape.channels = outputs;
  if (flattened.flat) {
    attach(name + ".weight", {outputs, channels(x)}, Part::matrix);
  } else {
    // We flatten [height, width, channels] and PyTorch [channels, height, width]. A filter over the
    // whole map is stored in our order and saved in theirs.
    const Shape& map = flattened.shape;
    attach(name + ".weight", {outputs, map.channels, map.height, map.width}, Part::matrix,
           Storage::filter);
  }
  return with_bias ? bias(name, last()) : last();
}

Graph GraphBuilder::finish(LossKind loss) && {
  require(graph_.nodes.back().flat, "logits follow global pooling");
  require(loss == LossKind::softmax || channels(last()) == 1, "a binary loss takes one logit");
  graph_.loss = loss;
  for (double bound = 0; Parameter & parameter : graph_.parameters) {
    if (!starts_as_torch_ || parameter.role() != Role::weight || parameter.part == Part::scale)
      continue;
    // A bias follows its layer's weights.
    if (parameter.part != Part::bias)
      bound = std::sqrt(static_cast<double>(parameter.shape[0]) /
                        static_cast<double>(parameter.count()));
    parameter.start_bound = bound;
  }
  graph_.nodes = copy_into_concatenations(fuse(std::move(graph_.nodes)));
  lay_out_weights(graph_);
  return std::move(graph_);
}

}  // namespace fedbench
