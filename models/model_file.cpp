#include "models/model_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.hpp"
#include "models/graph_builder.hpp"
#include "models/safetensors.hpp"

namespace fedbench {
namespace {

using Json = nlohmann::json;

constexpr int kGraphVersion = 1;
constexpr std::size_t kMaxGraphBytes = 4 << 20;
constexpr std::size_t kMaxLayers = 4096;
constexpr std::size_t kMaxEdges = 16384;
constexpr int kMaxChannels = 200'000;
constexpr int kMaxSide = 2048;
constexpr int kMaxWindow = 64;
constexpr std::int64_t kMaxValues = 1 << 28;  ///< In one image's map, or in one tensor.
/// The size at which a graph that takes any is checked.
constexpr int kTrialSize = 224;

double real_in(const Json& value, std::string_view what, double least, double most) {
  if (value.is_number() && value >= least && value <= most) return value.get<double>();
  throw InputError("its {} must be a number from {} to {}", what, least, most);
}

int whole_in(const Json& value, std::string_view what, int least, int most) {
  const double number = real_in(value, what, least, most);
  if (!value.is_number_integer()) throw InputError("its {} must be a whole number", what);
  return static_cast<int>(number);
}

int whole_at(const Json& object, const char* key, int least, int most) {
  return whole_in(object.at(key), key, least, most);
}

Json parse_graph(const std::string& text) {
  if (text.size() > kMaxGraphBytes) throw InputError("its graph is past the limit of 4 MiB");
  Json graph = Json::parse(text);
  if (const int version = whole_at(graph, "version", 1, INT32_MAX); version != kGraphVersion)
    throw InputError("its format is version {}, and this release reads {}", version, kGraphVersion);
  return graph;
}

/// The spec as far as the graph's heading gives it.
ModelSpec heading_of(const Json& graph) {
  ModelSpec spec{.architecture = graph.at("name").get<std::string>(), .input_size = 0};
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (spec.architecture.empty() || spec.architecture.size() > 64 ||
      !std::ranges::all_of(spec.architecture, is_plain))
    throw InputError("its name must be 1 to 64 letters, digits and underscores");
  const Json& input = graph.at("input");
  if (input.contains("features")) {
    spec.variant.features = whole_at(input, "features", 1, kMaxChannels);
    spec.input_size = 1;
    return spec;
  }
  spec.variant.channels = whole_at(input, "channels", 1, 3);
  if (spec.variant.channels == 2) throw InputError("its channels must be 1 or 3");
  if (input.contains("size")) spec.input_size = whole_at(input, "size", 1, kMaxSide);
  return spec;
}

Normalisation pixel_scaling_of(const Json& input, const ModelVariant& variant) {
  Normalisation scaling;
  for (int channel = 0; channel < variant.channels && variant.features == 0; ++channel) {
    scaling.mean.at(channel) =
        static_cast<float>(real_in(input.at("mean").at(channel), "mean", -1e4, 1e4));
    scaling.deviation.at(channel) =
        static_cast<float>(real_in(input.at("std").at(channel), "std", 1e-6, 1e4));
  }
  return scaling;
}

/// Declares a graph's layers one by one, and checks whatever GraphBuilder takes on trust.
class LayerReader {
 public:
  LayerReader(GraphBuilder& net, int classes) : net_(net), classes_(classes) {}

  void read(const Json& layer) {
    inputs_.clear();
    const Json& inputs = layer.at("inputs");
    edges_ += inputs.size();
    if (!inputs.is_array() || inputs.empty() || edges_ > kMaxEdges)
      throw InputError("it must have inputs, and the graph at most {} in all", kMaxEdges);
    const std::string op = layer.at("op").get<std::string>();
    bool flattened = op == "flatten";
    for (const Json& input : inputs) {
      Made& made = made_[whole_in(input, "input", 0, static_cast<int>(made_.size()) - 1)];
      made.is_read = true;
      inputs_.push_back(made.value);
      if (made.flattened && op != "linear" && op != "dropout")
        throw InputError("only linear and dropout may read a flattened map");
      flattened |= made.flattened && op == "dropout";
    }
    if (op != "cat" && inputs_.size() != (op == "add" || op == "mul" ? 2U : 1U))
      throw InputError("it has the wrong number of inputs");
    if (whole_at(layer, "stage", stage_, stage_ + 1) > stage_) {
      ++stage_;
      net_.next_stage();
    }
    const std::size_t first = net_.parameters().size();
    made_.push_back({declare(op, layer), flattened});
    const Shape& shape = net_.node(made_.back().value).shape;
    if (std::max(shape.height, shape.width) > 2 * kMaxSide || shape.size() > kMaxValues)
      throw InputError("its output is past the limit of {} values for an image", kMaxValues);
    name_tensors(op, layer, net_.parameters().subspan(first));
  }

  /// An unread layer's tensors would never get a gradient.
  Graph finish() && {
    made_.back().is_read = true;
    if (const auto unread = std::ranges::find(made_, false, &Made::is_read); unread != made_.end())
      throw InputError("nothing reads layer {}", unread - made_.begin());
    if (names_.empty() || made_.back().flattened || !net_.node(made_.back().value).flat)
      throw InputError("it must have weights, and end with a vector of logits");
    if (net_.parameters().back().stage != stage_) throw InputError("its last stage has no weights");
    const bool binary = net_.channels(made_.back().value) == 1;
    return std::move(net_).finish(binary ? LossKind::binary : LossKind::softmax);
  }

 private:
  struct Made {
    Value value;
    bool flattened;  ///< Its values are in our order of a map, and not in PyTorch's.
    bool is_read = false;
  };

  static Window window_of(const Json& layer, int largest) {
    const auto side = [&](int axis) {
      return whole_in(layer.at("kernel").at(axis), "kernel", 1, largest);
    };
    const auto pad = [&](int axis) {
      return whole_in(layer.at("padding").at(axis), "padding", 0, side(axis) - 1);
    };
    return {side(0), side(1), whole_at(layer, "stride", 1, kMaxWindow), pad(0), pad(1)};
  }

  /// On a map, a linear layer is a 1x1 convolution; on a vector, such a convolution is linear.
  Value product(const Json& layer, Window window, int groups) {
    const Value x = inputs_.front();
    const int outputs =
        layer.contains("outputs") ? whole_at(layer, "outputs", 1, kMaxChannels) : classes_;
    if (1.0 * outputs * net_.channels(x) / groups * window.height * window.width > kMaxValues)
      throw InputError("its weight is past the limit of {} values", kMaxValues);
    const bool dense = net_.node(x).flat && window == Window{} && groups == 1;
    const Value y = dense ? net_.dense("", x, outputs, false)
                          : net_.convolution("", x, outputs, window, groups);
    return layer.contains("bias") ? net_.bias("", y) : y;
  }

  Value declare(const std::string& op, const Json& layer) {
    const Value x = inputs_.front();
    const auto real = [&](const char* key, double most) {
      return static_cast<float>(real_in(layer.at(key), key, 0, most));
    };
    const auto groups = [&] { return whole_at(layer, "groups", 1, kMaxChannels); };
    if (op == "conv2d") return product(layer, window_of(layer, kMaxWindow), groups());
    if (op == "linear") return product(layer, {}, 1);
    if (op == "batch_norm") return net_.batch_norm("", x, real("eps", 1), real("momentum", 1));
    if (op == "group_norm") return net_.group_norm("", x, groups(), real("eps", 1));
    if (op == "layer_norm") return net_.layer_norm("", x, real("eps", 1));
    if (op == "relu") return net_.relu(x);
    if (op == "relu6") return net_.relu6(x);
    if (const auto* curve = std::ranges::find(kCurveNames, op); curve != kCurveNames.end())
      return net_.activate(x, static_cast<Curve>(curve - kCurveNames.begin()));
    if (op == "add") return net_.add(x, inputs_.back());
    if (op == "mul") return net_.multiply(x, inputs_.back());
    if (op == "scale") return net_.scale("", x);
    if (op == "max_pool2d") return net_.max_pool(x, window_of(layer, 16));
    if (op == "avg_pool2d") return net_.average_pool(x, window_of(layer, kMaxWindow));
    if (op == "mean") return net_.global_pool(x);
    if (op == "dropout") return net_.dropout(x, real("p", 0.999));
    if (op == "pad") {
      const auto pad = [&](int axis) {
        return whole_in(layer.at("padding").at(axis), "padding", 0, kMaxWindow);
      };
      return net_.average_pool(x, {1, 1, 1, pad(0), pad(1)});
    }
    if (op == "flatten" && !net_.node(x).flat) return net_.flatten(x);
    if (op != "cat") throw InputError("the op \"{:.40}\" is unknown, or out of place", op);
    std::int64_t channels = 0;
    for (const Value part : inputs_) channels += net_.channels(part);
    if (channels > kMaxChannels) throw InputError("it has over {} channels", kMaxChannels);
    return net_.concat(inputs_);
  }

  void name_tensors(const std::string& op, const Json& layer, std::span<Parameter> tensors) {
    constexpr std::array kKeys{"weight", "bias", "running_mean", "running_var"};
    for (std::size_t index = 0; Parameter & tensor : tensors) {
      tensor.name = layer.at(kKeys.at(index++)).get<std::string>();
      if (!names_.insert(tensor.name).second)
        throw InputError("another layer has its tensor {:.80} too", tensor.name);
      tensor.file_shape = tensor.shape;
    }
    if (op == "linear")
      tensors[0].file_shape = {tensors[0].shape[0], tensors[0].count() / tensors[0].shape[0]};
    if (op == "conv2d") tensors[0].file_shape.resize(4, 1);
    if (op != "scale") return;
    // Such as [channels, 1, 1].
    std::vector<std::int64_t>& shape = tensors[0].file_shape;
    shape.assign(whole_at(layer, "dimensions", 1, 4), 1);
    shape[whole_at(layer, "axis", 0, static_cast<int>(shape.size()) - 1)] = tensors[0].count();
  }

  GraphBuilder& net_;
  int classes_;
  int stage_ = 0;
  std::size_t edges_ = 0;
  std::vector<Made> made_{{GraphBuilder::input(), false}};
  std::vector<Value> inputs_;
  std::set<std::string> names_;
};

/// Turns whatever `work` throws for a bad graph into an InputError that says where.
template <class Work>
auto at_place(const std::string& place, Work work) try {
  return work();
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  throw InputError("{}: {:.300}", place, error.what());
}

/// A layer without `outputs` gets `classes`.
Graph graph_of(const Json& graph, int size, int classes) {
  const ModelSpec heading = heading_of(graph);
  GraphBuilder net(heading.input_size > 0 ? heading.input_size : size,
                   pixel_scaling_of(graph.at("input"), heading.variant), heading.variant);
  const Json& layers = graph.at("layers");
  if (!layers.is_array() || layers.size() > kMaxLayers)
    throw InputError("its layers must be a list of at most {}", kMaxLayers);
  LayerReader reader(net, classes);
  for (std::size_t number = 1; const Json& layer : layers)
    at_place(fmt::format("layer {}", number++), [&] { reader.read(layer); });
  return std::move(reader).finish();
}

}  // namespace

std::string layers_in(const std::filesystem::path& file) {
  const SafetensorsFile stored(file);
  const auto found = stored.metadata().find(kGraphKey);
  return found == stored.metadata().end() ? "" : found->second;
}

ModelSpec read_model_file(const std::filesystem::path& file) {
  const std::string layers = layers_in(file);
  const SafetensorsFile stored(file);
  if (layers.empty()) {
    stored.refuse(
        "has weights but no graph: write it with fedbench.export_model, or give it as "
        "model.weights");
  }
  return at_place(file.string() + " is not a sound model file", [&] {
    const Json json = parse_graph(layers);
    ModelSpec spec = heading_of(json);
    spec.layers = layers;
    const auto shape_of = [&](const std::string& name) -> const std::vector<std::int64_t>& {
      const auto found = stored.entries().find(name);
      if (found == stored.entries().end()) throw InputError("it has no tensor {:.80}", name);
      return found->second.shape;
    };
    Graph graph = graph_of(json, kTrialSize, spec.classes);
    if (const Json& head = json.at("layers").back();
        head.contains("weight") && !head.contains("outputs")) {
      const std::int64_t rows = shape_of(head.at("weight").get<std::string>()).at(0);
      graph = graph_of(json, kTrialSize, whole_in(rows, "head's size", 1, kMaxChannels));
    }
    for (const Parameter& tensor : graph.parameters) {
      if (shape_of(tensor.name) == tensor.file_shape) continue;
      throw InputError("{:.80} is {} where its layer needs {}", tensor.name, shape_of(tensor.name),
                       tensor.file_shape);
    }
    spec.classes = graph.classes();
    return spec;
  });
}

Graph build_layers(const ModelSpec& spec) {
  Graph graph = at_place("the model " + spec.architecture, [&] {
    return graph_of(parse_graph(spec.layers), spec.input_size, spec.classes);
  });
  graph.layers = spec.layers;
  const Node& input = graph.nodes.front();
  const auto describe = [](int features) {
    return features > 0 ? fmt::format("a table of {} inputs", features) : "images";
  };
  if (const int features = input.flat ? input.shape.channels : 0;
      features != spec.variant.features) {
    throw InputError("the model {} takes {}, but the data is {}{}", spec.architecture,
                     describe(features), describe(spec.variant.features),
                     spec.variant.features > 0 ? ", with one for each level of a category" : "");
  }
  if (graph.classes() != spec.classes) {
    throw InputError(
        "the model {} has outputs for {} classes, but the data has {}: give its last layer that "
        "many",
        spec.architecture, graph.classes(), spec.classes);
  }
  return graph;
}

}  // namespace fedbench
