#include "models/checkpoint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace fedbench {
namespace {

bool in_head(const Graph& graph, const Parameter& parameter) {
  return parameter.stage == graph.stages - 1;
}

std::string first_part(const std::string& name) { return name.substr(0, name.find('.')); }

/// torchvision's name for each of timm's MobileNetV2 layers, which are in the graph's order.
std::map<std::string, std::string> torchvision_layers(const Graph& graph) {
  const std::map<std::string, std::string> first_block{
      {"conv_dw", "0.0"}, {"bn1", "0.1"}, {"conv_pw", "1"}, {"bn2", "2"}};
  const std::map<std::string, std::string> later_block{{"conv_pw", "0.0"}, {"bn1", "0.1"},
                                                       {"conv_dw", "1.0"}, {"bn2", "1.1"},
                                                       {"conv_pwl", "2"},  {"bn3", "3"}};
  std::map<std::string, std::string> layers{{"conv_stem", "features.0.0"},
                                            {"bn1", "features.0.1"},
                                            {"conv_head", "features.18.0"},
                                            {"bn2", "features.18.1"}};
  std::set<std::string> blocks;
  for (const Parameter& parameter : graph.parameters) {
    if (!parameter.name.starts_with("blocks.")) continue;
    const std::string layer = parameter.name.substr(0, parameter.name.rfind('.'));
    const std::size_t dot = layer.rfind('.');
    blocks.insert(layer.substr(0, dot));
    layers[layer] =
        fmt::format("features.{}.conv.{}", blocks.size(),
                    (blocks.size() == 1 ? first_block : later_block).at(layer.substr(dot + 1)));
  }
  return layers;
}

bool is_grey_stem(const Parameter& parameter, std::vector<std::int64_t> shape) {
  if (shape.size() != 4 || shape[1] != 1) return false;
  shape[1] = 3;
  return shape == parameter.shape;
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& path, const Graph& graph)
    : file_(path), graph_(graph) {
  constexpr const char* kTorchvisionStem = "features.0.0.weight";
  Names names = plain_names();
  const std::string& stem = graph.parameters.front().name;
  const bool torchvision =
      stem == "conv_stem.weight" && std::ranges::any_of(names, [](const auto& name) {
        return name.first.ends_with(kTorchvisionStem);
      });
  take_body(names, common_prefix(names, torchvision ? kTorchvisionStem : stem), torchvision);
  take_head(names);
}

/// Maps each tensor's name, without what DataParallel and torch.compile add, to its name in the
/// file. Tensors that no model of ours has are left out.
Checkpoint::Names Checkpoint::plain_names() const {
  Names names;
  for (const auto& [stored, entry] : file_.entries()) {
    std::string name = '.' + stored;
    const auto replace_all = [&name](std::string_view from, std::string_view to) {
      for (std::size_t at = 0; (at = name.find(from, at)) != std::string::npos;) {
        name.replace(at, from.size(), to);
      }
    };
    replace_all("._orig_mod.", ".");
    replace_all(".module.", ".");
    if (name.find(".denselayer") != std::string::npos) {  // Old DenseNet files have "norm.1".
      replace_all(".norm.", ".norm");
      replace_all(".conv.", ".conv");
    }
    if (name.ends_with(".num_batches_tracked") || name.find(".pre_logits.") != std::string::npos ||
        name.find(".AuxLogits.") != std::string::npos) {
      continue;
    }
    if (!names.emplace(name.substr(1), stored).second)
      file_.refuse("has two tensors " + name.substr(1));
  }
  return names;
}

/// The shallowest prefix before the tensor name `first`; deeper layers may end in that name too.
std::string Checkpoint::common_prefix(const Names& names, const std::string& first) const {
  std::multimap<std::ptrdiff_t, std::string> by_depth;
  for (const auto& [name, stored] : names) {
    if (!('.' + name).ends_with('.' + first)) continue;
    by_depth.emplace(std::ranges::count(name, '.'), name.substr(0, name.size() - first.size()));
  }
  if (by_depth.empty()) {
    file_.refuse(
        fmt::format("has no tensor {}, under any prefix{}: it is another model's, or its "
                    "layers have names of their own",
                    first, names.empty() ? "" : ", but the likes of " + names.begin()->second));
  }
  const auto [shallowest, end] = by_depth.equal_range(by_depth.begin()->first);
  if (std::next(shallowest) != end) {
    file_.refuse(fmt::format("has a {} under both {} and {}: it is another model's, or holds two",
                             first, shallowest->second, std::next(shallowest)->second));
  }
  return shallowest->second;
}

void Checkpoint::take_body(Names& names, const std::string& prefix, bool torchvision) {
  const auto layers = torchvision ? torchvision_layers(graph_) : Names();
  std::set<std::string> body_parts;
  for (const Parameter& parameter : graph_.parameters) {
    if (in_head(graph_, parameter)) continue;
    std::string name = parameter.name;
    if (torchvision) name.replace(0, name.rfind('.'), layers.at(name.substr(0, name.rfind('.'))));
    body_parts.insert(first_part(name));
    const auto found = names.find(prefix + name);
    if (found == names.end()) {
      file_.refuse(fmt::format("has no tensor {}{}: it is another model's, or only a part of one",
                               prefix, name));
    }
    const std::vector<std::int64_t>& own = shape(found->second);
    const bool is_stem = &parameter == graph_.parameters.data();
    if (own != parameter.shape && !(is_stem && is_grey_stem(parameter, own))) {
      const bool same_window =
          own.size() == parameter.shape.size() &&
          (own.size() < 4 || std::equal(own.begin() + 2, own.end(), parameter.shape.begin() + 2));
      const char* cause = "it is another model's, or for another size of image";
      if (same_window)
        cause = "it has another width, which model.width or --width must name (ImageNet's is 1)";
      if (same_window && is_stem && own[1] != 3) cause = "it takes neither grey nor RGB images";
      file_.refuse(fmt::format("{} is {} where the model needs {}: {}", found->second, own,
                               parameter.shape, cause));
    }
    stored_[parameter.name] = found->second;
    names.erase(found);
  }
  // A deeper model of the same family, such as resnet101, has every tensor of the shallower one.
  for (const auto& [name, stored] : names) {
    if (!name.starts_with(prefix) || !body_parts.contains(first_part(name.substr(prefix.size()))))
      continue;
    file_.refuse(fmt::format("the model has no tensor {}: the file is of a larger model", stored));
  }
}

/// Whatever its name, a lone matrix with a bias is the classifier.
void Checkpoint::take_head(const Names& names) {
  for (const auto& [name, stored] : names) head_.push_back(stored);
  const auto matrix = std::ranges::find_if(graph_.parameters, [this](const Parameter& each) {
    return in_head(graph_, each) && each.part == Part::matrix;
  });
  if (head_.size() != 2 || !head_[0].ends_with("bias") || !head_[1].ends_with("weight") ||
      graph_.parameters.end() - matrix != 2) {
    return;
  }
  const std::vector<std::int64_t>& bias = shape(head_[0]);
  std::vector<std::int64_t> weight = shape(head_[1]);
  if (weight.size() == 4 && weight[2] * weight[3] == 1) weight.resize(2);
  if (bias.size() != 1 || weight != std::vector{bias[0], matrix->shape[1]}) return;
  stored_[matrix->name] = head_[1];
  stored_[std::next(matrix)->name] = head_[0];
}

std::int64_t Checkpoint::outputs() const {
  const auto bias = stored_.find(graph_.parameters.back().name);
  return bias == stored_.end() ? 0 : shape(bias->second).front();
}

void Checkpoint::refuse_head() const {
  std::vector<std::string> tensors;
  tensors.reserve(head_.size());
  for (const std::string& name : head_) tensors.push_back(fmt::format("{} {}", name, shape(name)));
  file_.refuse(fmt::format(
      "its head is {:.400}, where the model has one dense layer of {}. Such a file can start a run "
      "(model.weights), but cannot predict",
      tensors.empty() ? "missing" : fmt::to_string(fmt::join(tensors, ", ")),
      (graph_.parameters.end() - 2)->shape));
}

std::vector<float> Checkpoint::read(const Parameter& parameter) {
  std::vector<float> values = file_.read(stored_.at(parameter.name));
  if (std::ssize(values) == parameter.count()) return values;
  // The file's first convolution takes grey images, so R, G and B each get a third of its weights.
  const std::int64_t window = parameter.shape[2] * parameter.shape[3];
  std::vector<float> spread(parameter.count());
  for (std::int64_t at = 0; at < parameter.count(); ++at) {
    spread[at] = values[at / (3 * window) * window + at % window] / 3;
  }
  return spread;
}

}  // namespace fedbench
