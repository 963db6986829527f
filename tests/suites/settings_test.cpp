#include "core/settings.hpp"

#include <gmock/gmock.h>

#include "core/error.hpp"
#include "kernels/random.hpp"
#include "suites/presets.hpp"
#include "tests/refusal.hpp"

namespace fedbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Settings assigned(std::string_view assignment) {
  Settings settings(R"(
    max_rounds = 10
    baselines = true
    models = ["vgg16"]
    model = { width = 1.0, weights = "none" }
    train = { learning_rate = 1e-3, epochs = 2 }
  )");
  settings.apply_assignment(assignment);
  return settings;
}

std::string refusal(std::string_view assignment) {
  return refusal_of([&] { assigned(assignment); });
}

TEST(Settings, SpellingsOfOneValueMakeOneConfiguration) {
  const std::vector<std::vector<std::string>> groups{
      {"model.width=2", "model.width=2.0", " model.width = 2e0 "},
      {"model.width=0.5", "model.width=.5"},
      {"max_rounds=1000", "max_rounds=1e3", "max_rounds=1_000", "max_rounds=01000"},
      {"baselines=false", "baselines=False"},
      {"model.weights=a b", "model.weights='a b'", "model.weights=\"a b\""},
      {R"(models=["a","b"])", "models=[a, b]", "models=a,b", "models=['a',b,]"},
      {R"(models=["a"])", "models=a", "models='a'"}};
  for (const auto& group : groups) {
    EXPECT_NE(assigned(group[0]).toml(), assigned("max_rounds=10").toml());
    for (const std::string& spelling : group) {
      EXPECT_EQ(assigned(spelling).toml(), assigned(group[0]).toml()) << spelling;
    }
  }
}

TEST(Settings, BareTextStaysAsTyped) {
  for (const std::string text :
       {"007", "1e3", "true", "2024-01-02", "a=b#c", "C:\\new", "[x]", ""}) {
    EXPECT_EQ(assigned("model.weights=" + text).text("model.weights"), text);
  }
  EXPECT_THAT(assigned("models=[iid,0.5]").texts("models"), ElementsAre("iid", "0.5"));
  EXPECT_THAT(assigned("models=[]").texts("models"), ElementsAre());
}

TEST(Settings, AnUnknownKeySuggestsTheNearest) {
  EXPECT_THAT(refusal("max_round=1"), HasSubstr("did you mean \"max_rounds\""));
  EXPECT_THAT(refusal("rounds=1"), HasSubstr("\"max_rounds\""));
  EXPECT_THAT(refusal("MODELS=a"), HasSubstr("\"models\""));
  EXPECT_THAT(refusal("width=1"), HasSubstr("\"model.width\""));
  EXPECT_THAT(refusal("model.epochs=1"), HasSubstr("\"train.epochs\""));
}

TEST(Settings, AWrongTypeNamesTheKeyTheValueAndItsOrigin) {
  EXPECT_EQ(refusal("max_rounds=2.5"),
            "max_rounds = 2.5 (the command line) must be a whole number");
  for (const char* bad :
       {"max_rounds=ten", "max_rounds=", "max_rounds=1e30", "max_rounds=[1]", "max_rounds=1\nx=2",
        "baselines=1", "model.width=nan", "model.width=0,5"}) {
    EXPECT_THAT(refusal(bad), HasSubstr("must be")) << bad;
  }
  EXPECT_THAT(refusal("max_rounds"), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(refusal("model.weights=\xE9"), HasSubstr("UTF-8"));
}

TEST(Settings, GettersEnforceTheirLimits) {
  const Settings settings = assigned("train.epochs=4294967297");
  EXPECT_EQ(settings.integer("max_rounds", 10, 10), 10);
  EXPECT_THAT(refusal_of([&] { return settings.integer("max_rounds", 11); }),
              HasSubstr("at least 11"));
  EXPECT_THAT(refusal_of([&] { return settings.integer("train.epochs", 1); }),
              HasSubstr("from 1 to"));
  EXPECT_THAT(refusal_of([&] { return settings.real("model.width", 0, 0.5); }),
              HasSubstr("0 to 0.5"));
  EXPECT_THAT(refusal_of([&] { return settings.choice("model.weights", {"a", "b"}); }),
              HasSubstr("one of: a, b"));
}

TEST(Settings, AnyValueSurvivesTheRecord) {
  constexpr std::string_view kAwkward = "\"'\\\n\t\x01\x7F#=[],.1e-x";
  for (int trial = 0; trial < 300; ++trial) {
    const RandomKey key = RandomKey{3}.with(trial);
    std::string text;
    for (int index = 0; index < trial % 9; ++index)
      text += kAwkward[key.below(kAwkward.size(), index)];
    for (const std::string name : {"model.weights=", "models="}) {
      const Settings settings = assigned(name + text);
      const Settings reread(settings.toml());
      EXPECT_EQ(reread.text("model.weights"), settings.text("model.weights"));
      EXPECT_EQ(reread.texts("models"), settings.texts("models"));
    }
  }
  const Settings thirds(assigned("model.width=0.3333333333333333").toml());
  EXPECT_EQ(thirds.real("model.width", 0), 1.0 / 3);
}

TEST(Settings, EveryPresetFitsItsDefaults) {
  ASSERT_GE(presets_of("ensemble").size(), 3);
  for (const Preset& preset : presets_of("ensemble")) {
    EXPECT_FALSE(preset.summary.empty());
    EXPECT_EQ(Settings::preset("ensemble", preset.name).seed(), 0);
  }
}

TEST(Settings, CommonKeysGiveTheStreamOptions) {
  Settings settings = Settings::preset("ensemble", "smoke");
  for (const char* assignment :
       {"precision=bf16", "deterministic=false", "threads_per_job=3", "run.recompute=false"}) {
    settings.apply_assignment(assignment);
  }
  const StreamOptions options = settings.stream_options();
  EXPECT_EQ(options.precision, Precision::bf16);
  EXPECT_FALSE(options.deterministic);
  EXPECT_TRUE(options.cuda_graphs);
  EXPECT_EQ(options.threads, 3);
  EXPECT_FALSE(options.recompute);
}

TEST(Settings, AutoPrecisionFollowsTheDeviceAndTheSuite) {
  for (const auto& [suite, preset, on_gpu] : {std::tuple{"ensemble", "smoke", Precision::tf32},
                                              {"ensemble", "paper", Precision::tf32},
                                              {"ensemble", "transfer", Precision::bf16},
                                              {"ensemble", "scale", Precision::bf16},
                                              {"strategies", "small", Precision::tf32},
                                              {"strategies", "scale", Precision::bf16},
                                              {"surveillance", "scale", Precision::fp32},
                                              {"symptoms", "scale", Precision::fp32}}) {
    Settings settings = Settings::preset(suite, preset);
    EXPECT_EQ(settings.precision(DeviceKind::cpu), Precision::fp32);
    EXPECT_EQ(settings.precision(DeviceKind::cuda), on_gpu) << suite << " " << preset;
    settings.apply_assignment("precision=fp32");
    EXPECT_EQ(settings.precision(DeviceKind::cuda), Precision::fp32);
  }
}

TEST(Settings, AutoRecomputationSharesHalfOfAGpuAmongItsJobs) {
  const DeviceInfo gpu{.kind = DeviceKind::cuda, .memory_bytes = 3200};
  Settings settings = Settings::preset("ensemble", "smoke");
  EXPECT_EQ(settings.stream_options(gpu, 2).ample_bytes, 100U);
  EXPECT_EQ(settings.stream_options().ample_bytes, 0U);
  settings.apply_assignment("run.recompute=true");
  EXPECT_EQ(settings.stream_options(gpu).ample_bytes, 0U);
}

}  // namespace
}  // namespace fedbench
