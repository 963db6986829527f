#include "models/architectures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "core/error.hpp"
#include "models/graph_builder.hpp"
#include "models/model_file.hpp"

namespace fedbench {
namespace {

constexpr int kMaxClasses = 200'000;
constexpr double kLargestWidth = 4;
constexpr int kMaxUnits = 8192;
constexpr std::size_t kMaxHidden = 16;

template <class T>
void require(bool holds, std::string_view setting, T value, std::string_view limits) {
  if (!holds) throw InputError("a model's {} must be {}, not {}", setting, limits, value);
}

void check(const ModelSpec& spec, int largest_input) {
  require(spec.classes >= 2 && spec.classes <= kMaxClasses, "number of classes", spec.classes,
          fmt::format("from 2 to {}", kMaxClasses));
  require(spec.loss == LossKind::softmax || spec.classes == 2, "number of classes", spec.classes,
          "2 under the binary loss");
  require(spec.input_size >= 1 && spec.input_size <= largest_input, "input size", spec.input_size,
          fmt::format("from 1 to {}", largest_input));
  require(spec.width > 0 && spec.width <= kLargestWidth, "width", spec.width,
          fmt::format("above 0 and at most {}", kLargestWidth));
  require(spec.dropout >= 0 && spec.dropout < 1, "dropout", spec.dropout, "at least 0 and below 1");
}

void check(const ModelVariant& variant, const Architecture& architecture) {
  require(variant.channels == 1 || variant.channels == 3, "channels", variant.channels, "1 or 3");
  require(variant.features <= kMaxUnits, "inputs", variant.features,
          fmt::format("at most {}", kMaxUnits));
  require(variant.hidden.size() <= kMaxHidden, "hidden layers", variant.hidden.size(),
          fmt::format("at most {}", kMaxHidden));
  for (const int width : variant.hidden) {
    require(width >= 1 && width <= kMaxUnits, "hidden width", width,
            fmt::format("from 1 to {}", kMaxUnits));
  }
  if (variant.features > 0 && !architecture.is_dense) {
    throw InputError("{} takes images: for a table, set model.name to mlp or logistic",
                     architecture.name);
  }
  if (variant.small_stem && !architecture.has_small_stem) {
    throw InputError("{} has no small stem: leave out model.stem", architecture.name);
  }
}

}  // namespace

std::vector<Architecture> timm_architectures() {
  std::vector<Architecture> found;
  std::ranges::copy_if(Registry<Architecture>::all(), std::back_inserter(found),
                       [](const Architecture& one) { return !one.timm_name.empty(); });
  return found;
}

const Architecture& find_architecture(std::string_view name) {
  for (const Architecture& architecture : Registry<Architecture>::all()) {
    if (name == architecture.checkpoint_name()) return architecture;
  }
  return Registry<Architecture>::find(name);
}

Normalisation normalisation_of(const ModelSpec& spec) {
  if (!spec.layers.empty()) return build_layers(spec).normalisation;
  const std::string& name = spec.variant.pixels;
  if (name.empty()) return find_architecture(spec.architecture).normalisation;
  if (name == "unit") return {};
  require(name == "centred" || name == "imagenet", "pixels", name, "unit, centred or imagenet");
  return name == "centred" ? kCentred : kImageNet;
}

Graph build_model(const ModelSpec& spec) {
  if (!spec.layers.empty()) {
    check(spec, Architecture{}.largest_input);
    return build_layers(spec);
  }
  const Architecture& architecture = find_architecture(spec.architecture);
  check(spec, architecture.largest_input);
  check(spec.variant, architecture);
  GraphBuilder net(std::max(spec.input_size, architecture.smallest_input), normalisation_of(spec),
                   spec.variant);
  Value x = architecture.features(net, spec.width);
  net.next_stage();
  x = net.global_pool(x);
  x = net.dropout(x, spec.dropout);
  const LossKind loss = architecture.is_dense && spec.classes == 2 ? LossKind::binary : spec.loss;
  const int logits = loss == LossKind::binary ? 1 : spec.classes;
  net.dense(std::string(architecture.classifier), x, logits);
  Graph graph = std::move(net).finish(loss);
  if (spec.variant.groups > 0 &&
      std::ranges::count(graph.parameters, Part::gamma, &Parameter::part) == 0) {
    throw InputError("{} has no norm layers: leave out model.norm", architecture.name);
  }
  if (architecture.convolutional_classifier) {
    std::ranges::find(graph.parameters, Part::matrix, &Parameter::part)->shape.resize(4, 1);
  }
  return graph;
}

int first_trained_stage(const Graph& graph, std::string_view trainable) {
  const int head = graph.stages - 1;
  if (trainable == "all") return 0;
  if (trainable == "head") return head;
  int stages = -1;
  const auto parsed =
      std::from_chars(trainable.data(), trainable.data() + trainable.size(), stages);
  if (parsed.ptr != std::to_address(trainable.end()) || stages < 0 || stages > head) {
    throw InputError("trainable must be all, head or a number of stages from 0 to {}, not \"{}\"",
                     head, trainable);
  }
  return head - stages;
}

}  // namespace fedbench
