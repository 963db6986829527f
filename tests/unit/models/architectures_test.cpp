#include "models/architectures.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "models/graph_builder.hpp"
#include "tests/support/refusal.hpp"

namespace fedbench {
namespace {

using testing::HasSubstr;

TEST(Architectures, HaveTimmsParameterCounts) {
  std::vector<std::pair<std::string, std::int64_t>> counts;
  for (const Architecture& architecture : timm_architectures()) {
    const std::string name(architecture.name);
    counts.emplace_back(name, build_model({name}).parameter_count());
  }
  const decltype(counts) expected{
      {"densenet121", 6'955'906},  {"densenet169", 12'487'810}, {"mobilenetv2", 2'226'434},
      {"xception", 20'811'050},    {"inceptionv3", 21'789'666}, {"resnet50", 23'512'130},
      {"resnet152v2", 58'140'226}, {"vgg16", 14'715'714},       {"resnet18", 11'177'538}};
  EXPECT_THAT(counts, testing::UnorderedElementsAreArray(expected));
}

TEST(Architectures, KeepTheirTensorsAndStagesAtAnyWidthAndSize) {
  const RandomKey key{11};
  std::uint64_t draw = 0;
  for (const Architecture& architecture : timm_architectures()) {
    const Graph full = build_model({std::string(architecture.name)});
    for (const int size : {1, 20 + static_cast<int>(key.below(100, draw++))}) {
      const double width = size == 1 ? 1e-6 : 2 * key.open_uniform(draw++);
      SCOPED_TRACE(testing::Message() << architecture.name << " " << size << " " << width);
      const Graph graph = build_model({std::string(architecture.name), 3, size, width});
      EXPECT_EQ(graph.input_size(), std::max(size, architecture.smallest_input));
      ASSERT_EQ(graph.parameters.size(), full.parameters.size());
      std::set<std::string> names;
      std::set<int> stages;
      for (const Parameter& parameter : graph.parameters) {
        names.insert(parameter.name);
        stages.insert(parameter.stage);
        const bool in_head = parameter.stage == graph.stages - 1;
        EXPECT_EQ(parameter.name.starts_with(architecture.classifier), in_head) << parameter.name;
        EXPECT_EQ(parameter.shape[0] % 8, in_head ? 3 : 0) << parameter.name;
      }
      EXPECT_EQ(names.size(), graph.parameters.size());
      EXPECT_EQ(stages, (std::set{0, 1, 2, 3, 4, 5}));
    }
  }
}

TEST(Architectures, WidthRoundsUpToEightAsDecimalArithmeticDoes) {
  for (int percent = 1; percent <= 200; ++percent) {
    for (const int channels : {16, 80, 160, 728, 1280}) {
      ASSERT_EQ(scaled(channels, percent / 100.0), (channels * percent + 799) / 800 * 8);
    }
  }
}

TEST(Architectures, AnswerToTimmsNamesAndListTheChoices) {
  EXPECT_EQ(find_architecture("resnetv2_152").name, "resnet152v2");
  EXPECT_THAT(refusal_of([] { find_architecture("alexnet"); }), HasSubstr("resnet152v2, resnet18"));
}

TEST(Architectures, BinaryLossHasOneLogit) {
  const Graph graph = build_model({.architecture = "vgg16", .loss = LossKind::binary});
  EXPECT_EQ(graph.nodes.back().shape.channels, 1);
  EXPECT_EQ(graph.classes(), 2);
}

TEST(Architectures, RefuseSettingsOutsideTheirLimits) {
  const std::vector<std::pair<ModelSpec, std::string>> cases{
      {{.classes = 1}, "classes"},       {{.classes = 1 << 30}, "classes"},
      {{.input_size = 0}, "input size"}, {{.input_size = 100'000}, "input size"},
      {{.width = 0}, "width"},           {{.width = NAN}, "width"},
      {{.width = 1e9}, "width"},         {{.dropout = 1}, "dropout"},
      {{.dropout = NAN}, "dropout"},     {{.classes = 3, .loss = LossKind::binary}, "binary"}};
  for (auto each : cases) {
    each.first.architecture = "vgg16";
    EXPECT_THAT(refusal_of([&] { build_model(each.first); }), HasSubstr(each.second));
  }
}

TEST(Architectures, TrainableCountsStagesBackFromTheHead) {
  const Graph graph = build_model({"resnet50"});
  EXPECT_EQ(first_trained_stage(graph, "all"), 0);
  EXPECT_EQ(first_trained_stage(graph, "head"), 5);
  EXPECT_EQ(first_trained_stage(graph, "2"), 3);
  EXPECT_EQ(first_trained_stage(graph, "5"), 0);
  for (const char* bad : {"", "6", "-1", "1.5", "tail", "99999999999"}) {
    EXPECT_THAT(refusal_of([&] { first_trained_stage(graph, bad); }), HasSubstr("0 to 5")) << bad;
  }
}

}  // namespace
}  // namespace fedbench
