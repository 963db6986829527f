#include "suites/idle_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "suites/presets.hpp"
#include "suites/setting_text.hpp"
#include "suites/target.hpp"

namespace fedbench {

Dependence needs_listed(const Settings& settings, std::string key, std::string_view name,
                        std::string_view list) {
  return {{std::move(key)},
          std::ranges::count(settings.texts(list), name) > 0,
          fmt::format("{} in {}", name, list)};
}

void refuse_idle_settings(const RunContext& context, std::vector<Dependence> dependences,
                          const std::vector<std::string>& targets) {
  (void)Target(context.settings);
  if (!context.is_new) return;
  const std::string method = context.settings.text("run.target_method");
  dependences.push_back(
      {{"run.target_method", "run.target_split", "run.target_metric", "run.target_accuracy"},
       method.empty() || std::ranges::count(targets, method) > 0,
       fmt::format("a run.target_method among {}", fmt::join(targets, ", "))});
  const std::string& suite = context.record.suite;
  dependences.push_back(
      {{"run.target_split"},
       suite == "strategies" || context.settings.text("run.target_split") == "test",
       "the suite strategies"});
  const Settings own = Settings::preset(suite, context.record.preset);
  for (const auto& setting : context.settings.entries()) {
    const std::string& key = setting.first;
    const auto agrees = [&](const Settings& other) {
      return other.entries().at(key).values == setting.second.values;
    };
    const auto covers_key = [&](const std::string& name) {
      return name.ends_with('.') ? key.starts_with(name) : key == name;
    };
    const auto unmet = std::ranges::find_if(dependences, [&](const Dependence& dependence) {
      return !dependence.met && std::ranges::any_of(dependence.keys, covers_key);
    });
    // Someone who types a preset's own value expects something of it too, unless it is 0 or empty.
    const bool is_typed = setting.second.origin == Settings::kCommandLine;
    const bool is_nothing = is_one_of(to_toml(setting.second), {"0", "0.0", "false", "[]", "\"\""});
    if (unmet == dependences.end() || (agrees(own) && (!is_typed || is_nothing))) continue;
    const auto has_it = [&](const Preset& preset) {
      return agrees(Settings::preset(suite, preset.name)) ||
             agrees(Settings::unrecorded(suite, preset.name));
    };
    if (!is_typed && std::ranges::any_of(presets_of(suite), has_it)) continue;
    context.settings.refuse(key, "would have no effect: it needs " + unmet->needs);
  }
}

}  // namespace fedbench
