#include "models/weights.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/graph_builder.hpp"
#include "models/safetensors.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fedbench {
namespace {

using testing::Each;
using testing::HasSubstr;

Graph thin_model(std::string_view name, int classes = 2) {
  return build_model({std::string(name), classes, 32, 0.05});
}

std::vector<float> tensor_of(const Graph& graph, const std::vector<float>& weights,
                             const std::string& name) {
  const auto found = std::ranges::find(graph.parameters, name, &Parameter::name);
  if (found == graph.parameters.end()) throw std::logic_error("no tensor " + name);
  return {weights.begin() + found->offset, weights.begin() + found->offset + found->count()};
}

/// Each value is its own place; the gaps hold zeros.
std::vector<float> numbered_weights(const Graph& graph) {
  std::vector<float> weights(graph.size);
  for (const Parameter& parameter : graph.parameters) {
    const auto first = weights.begin() + parameter.offset;
    std::iota(first, first + parameter.count(), static_cast<float>(parameter.offset));
  }
  return weights;
}

/// The graph's tensors under `prefix`, and one more if `extra` names it.
std::string saved_with(Graph graph, const std::string& prefix, const std::string& extra) {
  const std::vector<float> weights = numbered_weights(graph);
  if (!extra.empty()) graph.parameters.push_back({extra, {0}});
  for (Parameter& parameter : graph.parameters) parameter.name.insert(0, prefix);
  return to_safetensors(graph, weights);
}

TEST(InitialWeights, FiltersHaveHesVarianceAndFollowTheKey) {
  const Graph graph = build_model({"vgg16", 2, 32, 0.125});
  const std::vector<float> weights = initial_weights(graph, {1});
  const std::vector<float> filter = tensor_of(graph, weights, "features.28.weight");
  const auto count = static_cast<double>(filter.size());
  const double variance = 2.0 / (64 * 3 * 3);
  const auto product = [&](int lag) {
    return std::inner_product(filter.begin() + lag, filter.end(), filter.begin(), 0.0) / count;
  };
  EXPECT_NEAR(product(0) / variance, 1, 0.02);
  for (const int lag : {1, 2, 3, 4}) EXPECT_NEAR(product(lag) / variance, 0, 0.02);
  EXPECT_NEAR(std::accumulate(filter.begin(), filter.end(), 0.0) / count, 0, 1e-3);
  EXPECT_TRUE(filter != tensor_of(graph, weights, "features.26.weight"));
  EXPECT_TRUE(weights == initial_weights(graph, {1}));
  EXPECT_TRUE(weights != initial_weights(graph, {2}));
}

TEST(InitialWeights, ResidualBranchesStartAtZero) {
  const auto start = [](const char* model, const char* name) {
    const Graph graph = thin_model(model);
    return tensor_of(graph, initial_weights(graph, {1}), name);
  };
  EXPECT_THAT(start("resnet50", "layer2.0.bn3.weight"), Each(0));
  EXPECT_THAT(start("resnet50", "layer2.0.downsample.1.weight"), Each(1));
  EXPECT_THAT(start("resnet50", "layer2.0.bn3.running_var"), Each(1));
  EXPECT_THAT(start("resnet152v2", "stages.1.blocks.0.conv3.weight"), Each(0));
  EXPECT_THAT(start("mobilenetv2", "blocks.1.0.bn3.weight"), Each(1));
  EXPECT_THAT(start("mobilenetv2", "blocks.1.1.bn3.weight"), Each(0));
}

TEST(Weights, EveryArchitectureSurvivesAFile) {
  ScratchFolder folder;
  for (const Architecture& architecture : timm_architectures()) {
    const Graph graph = thin_model(architecture.name, 3);
    const std::vector<float> weights = numbered_weights(graph);
    const auto file = folder.write("x", to_safetensors(graph, weights));
    EXPECT_TRUE(read_weights(graph, file) == weights) << architecture.name;
    EXPECT_EQ(classes_in(file, thin_model(architecture.name)), 3);
  }
}

TEST(Weights, FilesHavePyTorchsLayouts) {
  GraphBuilder net(8);
  Value x = net.convolution("dense", GraphBuilder::input(), 2, {.height = 1, .width = 2});
  x = net.convolution("depthwise", x, 2, square(3, 1, 1), 2);
  net.dense("fc", net.global_pool(x), 2);
  const Graph graph = std::move(net).finish();
  ScratchFolder folder;
  SafetensorsFile file(folder.write("x", to_safetensors(graph, numbered_weights(graph))));
  EXPECT_EQ(file.read("dense.weight"), (std::vector<float>{0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11}));
  EXPECT_EQ(
      file.read("depthwise.weight"),
      (std::vector<float>{16, 18, 20, 22, 24, 26, 28, 30, 32, 17, 19, 21, 23, 25, 27, 29, 31, 33}));
}

TEST(Weights, OnlyAHeadOfAnotherSizeStartsAfresh) {
  const Graph source = thin_model("resnet152v2", 10);
  const Graph target = thin_model("resnet152v2", 2);
  const std::vector<float> weights = numbered_weights(source);
  ScratchFolder folder;
  const auto file = folder.write("x", to_safetensors(source, weights));

  const Pretrained same = read_pretrained(source, file, {7});
  EXPECT_TRUE(!same.fresh_head && same.weights == weights);
  const Pretrained other = read_pretrained(target, file, {7});
  EXPECT_TRUE(other.fresh_head);
  EXPECT_EQ(tensor_of(target, other.weights, "head.fc.weight"),
            tensor_of(target, initial_weights(target, {7}), "head.fc.weight"));
  EXPECT_EQ(tensor_of(target, other.weights, "norm.running_var"),
            tensor_of(source, weights, "norm.running_var"));
  EXPECT_THAT(
      refusal_of([&] { read_weights(target, file); }),
      HasSubstr(
          "head.fc.weight [10, 104, 1, 1], where the model has one dense layer of [2, 104, 1, 1]"));
}

TEST(Weights, WrappersAndTensorsThatWeDropAreIgnored) {
  const Graph graph = thin_model("vgg16");
  ScratchFolder folder;
  for (const char* prefix :
       {"", "module.", "_orig_mod.module.", "model.", "net.module.backbone."}) {
    for (const char* extra :
         {"bn.num_batches_tracked", "pre_logits.fc1.bias", "AuxLogits.fc.bias"}) {
      const auto file = folder.write("x", saved_with(graph, prefix, extra));
      EXPECT_TRUE(read_weights(graph, file) == numbered_weights(graph)) << prefix << extra;
    }
  }
}

TEST(Weights, AnotherModelsFileIsRefused) {
  const Graph graph = thin_model("resnet50");
  ScratchFolder folder;
  const auto refusal = [&](const std::string& bytes) {
    return refusal_of([&] { read_pretrained(graph, folder.write("x", bytes), {1}); });
  };
  EXPECT_THAT(refusal(saved_with(graph, "", "layer3.6.conv1.weight")), HasSubstr("layer3.6.conv1"));
  EXPECT_THAT(refusal(saved_with(thin_model("vgg16"), "", "")),
              HasSubstr("no tensor conv1.weight"));
  EXPECT_THAT(refusal(saved_with(thin_model("xception"), "", "")), HasSubstr("[8, 3, 3, 3]"));
  EXPECT_THAT(refusal(saved_with(build_model({"resnet50", 2, 32, 0.25}), "", "")),
              HasSubstr("another width, which model.width"));
}

/// The graph's tensors, with each `from` in their names replaced.
std::string renamed(Graph graph, const std::map<std::string, std::string>& changes) {
  const std::vector<float> weights = numbered_weights(graph);
  for (Parameter& parameter : graph.parameters) {
    for (const auto& [from, to] : changes) {
      const std::size_t at = parameter.name.find(from);
      if (at != std::string::npos) parameter.name.replace(at, from.size(), to);
    }
  }
  return to_safetensors(graph, weights);
}

TEST(Weights, OldDenseNetNamesAndAnotherHeadsNameAreRead) {
  const Graph graph = thin_model("densenet121");
  ScratchFolder folder;
  for (const auto& changes : std::vector<std::map<std::string, std::string>>{
           {{".norm1.", ".norm.1."},
            {".norm2.", ".norm.2."},
            {".conv1.", ".conv.1."},
            {".conv2.", ".conv.2."}},
           {{"classifier.", "classifier.1."}},
           {{"features.", "backbone.features."}, {"classifier.", "head.fc."}}}) {
    EXPECT_TRUE(read_weights(graph, folder.write("x", renamed(graph, changes))) ==
                numbered_weights(graph));
  }
}

TEST(Weights, AHeadOfSeveralLayersStartsARunButCannotPredict) {
  const Graph graph = thin_model("vgg16");
  ScratchFolder folder;
  const auto file = folder.write("x", saved_with(graph, "", "classifier.0.weight"));
  EXPECT_TRUE(read_pretrained(graph, file, {1}).fresh_head);
  EXPECT_THAT(refusal_of([&] { read_weights(graph, file); }), HasSubstr("cannot predict"));
}

TEST(Weights, AGreyStemIsSharedAmongTheChannels) {
  const Graph graph = thin_model("vgg16");
  Graph grey = graph;
  grey.parameters.front().shape[1] = 1;
  ScratchFolder folder;
  const std::vector<float> read = read_weights(graph, folder.write("x", renamed(grey, {})));
  for (int at = 0; at < graph.parameters.front().count(); ++at) {
    const int grey_at = at / 3;
    ASSERT_EQ(read[at], static_cast<float>(grey_at) / 3);
  }
}

}  // namespace
}  // namespace fedbench
