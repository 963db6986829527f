#include "models/architectures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <vector>

#include "kernels/error.hpp"
#include "models/graph_builder.hpp"
#include "models/zoo/cross_device.hpp"
#include "models/zoo/zoo.hpp"

namespace fedbench {
namespace {

constexpr Normalisation kImageNet{{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};
constexpr Normalisation kCentred{{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F}};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"densenet121", "densenet121", "classifier", 32, kImageNet, zoo::densenet121},
    {"densenet169", "densenet169", "classifier", 32, kImageNet, zoo::densenet169},
    {"mobilenetv2", "mobilenetv2_100", "classifier", 32, kImageNet, zoo::mobilenetv2},
    {"xception", "legacy_xception", "fc", 32, kCentred, zoo::xception},
    {"inceptionv3", "inception_v3", "fc", 75, kCentred, zoo::inceptionv3},
    {"resnet50", "resnet50", "fc", 32, kImageNet, zoo::resnet50},
    {"resnet152v2", "resnetv2_152", "head.fc", 32, kCentred, zoo::resnet152v2, true},
    {"vgg16", "vgg16", "head.fc", 32, kImageNet, zoo::vgg16},
});

/// Not among the studies' eight, nor in timm.
constexpr Architecture kCrossDevice{
    zoo::kCrossDeviceCnn, zoo::kCrossDeviceCnn, "fc2", 6, kCentred, nullptr};

constexpr int kMostClasses = 200'000;
constexpr int kLargestInput = 2048;
constexpr double kLargestWidth = 4;

template <class T>
void require(bool holds, std::string_view setting, T value, std::string_view limits) {
  if (!holds)
    throw InputError(fmt::format("a model's {} must be {}, not {}", setting, limits, value));
}

void check(const ModelSpec& spec) {
  require(spec.classes >= 2 && spec.classes <= kMostClasses, "number of classes", spec.classes,
          fmt::format("from 2 to {}", kMostClasses));
  require(spec.loss == LossKind::softmax || spec.classes == 2, "number of classes", spec.classes,
          "2 under the binary loss");
  require(spec.input_size >= 1 && spec.input_size <= kLargestInput, "input size", spec.input_size,
          fmt::format("from 1 to {}", kLargestInput));
  require(spec.width > 0 && spec.width <= kLargestWidth, "width", spec.width,
          fmt::format("above 0 and at most {}", kLargestWidth));
  require(spec.dropout >= 0 && spec.dropout < 1, "dropout", spec.dropout, "at least 0 and below 1");
}

}  // namespace

std::span<const Architecture> architectures() { return kArchitectures; }

const Architecture& find_architecture(std::string_view name) {
  std::vector<std::string_view> choices;
  for (const Architecture& architecture : kArchitectures) {
    if (name == architecture.name || name == architecture.timm_name) return architecture;
    choices.push_back(architecture.name);
  }
  if (name == kCrossDevice.name) return kCrossDevice;
  choices.push_back(kCrossDevice.name);
  throw InputError(fmt::format("unknown model \"{}\": use {}", name, fmt::join(choices, ", ")));
}

Graph build_model(const ModelSpec& spec) {
  const Architecture& architecture = find_architecture(spec.architecture);
  check(spec);
  if (&architecture == &kCrossDevice) return zoo::cross_device_cnn(architecture, spec);
  GraphBuilder net(std::max(spec.input_size, architecture.smallest_input),
                   architecture.normalisation);
  Value x = architecture.features(net, spec.width);
  net.next_stage();
  x = net.global_pool(x);
  x = net.dropout(x, spec.dropout);
  const int logits = spec.loss == LossKind::binary ? 1 : spec.classes;
  net.dense(std::string(architecture.classifier), x, logits);
  Graph graph = std::move(net).finish(spec.loss);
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
    throw InputError(
        fmt::format("trainable must be all, head or a number of stages from 0 to {}, not \"{}\"",
                    head, trainable));
  }
  return head - stages;
}

}  // namespace fedbench
