#include "suites/idle_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "suites/presets.hpp"
#include "suites/target.hpp"

namespace fedbench {

Dependence needs_listed(const Settings& settings, std::string key, std::string_view name,
                        std::string_view list) {
  return {{std::move(key)},
          std::ranges::count(settings.texts(list), name) > 0,
          fmt::format("{} in {}", name, list)};
}

void refuse_idle_settings(const RunContext& context, const std::vector<Dependence>& dependences) {
  (void)Target(context.settings);
  if (!context.is_new) return;
  const std::string& suite = context.record.suite;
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
    if (unmet == dependences.end() || agrees(own)) continue;
    const auto has_it = [&](const Preset& preset) {
      return agrees(Settings::preset(suite, preset.name)) ||
             agrees(Settings::unrecorded(suite, preset.name));
    };
    if (setting.second.origin != Settings::kCommandLine &&
        std::ranges::any_of(presets_of(suite), has_it))
      continue;
    context.settings.refuse(key, "would have no effect: it needs " + unmet->needs);
  }
}

}  // namespace fedbench
