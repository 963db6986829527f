#include "core/settings.hpp"

#include <gmock/gmock.h>

#include "core/error.hpp"
#include "kernels/random.hpp"
#include "runtime/common_settings.hpp"
#include "runtime/study.hpp"
#include "tests/support/refusal.hpp"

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
  EXPECT_THAT(refusal("train.weight_decay=1"), testing::Not(HasSubstr("did you mean")));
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

TEST(Settings, DeclaredLimitsAreEnforcedWithTheirCause) {
  for (const auto& [assignment, cause] : {std::pair{"rounds=0", "rounds = 0"},
                                          {"train.epochs=4294967297", "from 1 to"},
                                          {"fedprox.mu=-1", "has -1"},
                                          {"fedyogi.tau=0", "has 0"},
                                          {"fedadam.beta2=1", "below 1"},
                                          {"trimmed_mean.trim=0.6", "0.5"},
                                          {"krum.keep=1.5", "whole number"},
                                          {"sampling=0", "above 0"},
                                          {"train.optimiser=lion", "sgd"},
                                          {"faults.flip=[1,1]", "twice"}}) {
    Settings settings = find_suite("strategies").settings("smoke");
    EXPECT_THAT(refusal_of([&, typed = assignment] {
                  settings.apply_assignment(typed);
                  settings.check();
                }),
                HasSubstr(cause));
  }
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
  EXPECT_EQ(thirds.real("model.width"), 1.0 / 3);
}

TEST(Settings, EveryPresetIsWithinItsLimitsAndEverySettingHasHelp) {
  for (const Suite& suite : Registry<Suite>::all()) {
    ASSERT_GE(suite.presets.size(), 3);
    for (const Preset& preset : suite.presets) {
      EXPECT_FALSE(preset.summary().empty());
      EXPECT_NO_THROW(suite.settings(preset.name).check()) << suite.name << " " << preset.name;
    }
    for (const auto& [key, setting] : suite.schema().settings) {
      EXPECT_TRUE(!setting.is_listed || !setting.help.empty()) << key;
    }
  }
}

TEST(Settings, CommonKeysGiveTheStreamOptions) {
  Settings settings = find_suite("ensemble").settings("smoke");
  for (const char* assignment :
       {"precision=bf16", "deterministic=false", "threads_per_job=3", "run.recompute=false"}) {
    settings.apply_assignment(assignment);
  }
  const StreamOptions options = stream_options_of(settings);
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
    Settings settings = find_suite(suite).settings(preset);
    EXPECT_EQ(precision_of(settings, DeviceKind::cpu), Precision::fp32);
    EXPECT_EQ(precision_of(settings, DeviceKind::cuda), on_gpu) << suite << " " << preset;
    settings.apply_assignment("precision=fp32");
    EXPECT_EQ(precision_of(settings, DeviceKind::cuda), Precision::fp32);
  }
}

TEST(Settings, AutoRecomputationSharesHalfOfAGpuAmongItsJobs) {
  const DeviceInfo gpu{.kind = DeviceKind::cuda, .memory_bytes = 3200};
  Settings settings = find_suite("ensemble").settings("smoke");
  EXPECT_EQ(stream_options_of(settings, gpu, 2).ample_bytes, 100U);
  EXPECT_EQ(stream_options_of(settings).ample_bytes, 0U);
  settings.apply_assignment("run.recompute=true");
  EXPECT_EQ(stream_options_of(settings, gpu).ample_bytes, 0U);
}

}  // namespace
}  // namespace fedbench
