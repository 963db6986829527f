#include "runtime/unused_settings.hpp"

#include <algorithm>

#include "core/setting_text.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

/// A config file may have any preset's value, as `fedbench list` prints them all. But someone who
/// types a preset's own value expects something of it, unless it is 0 or empty.
bool is_changed(const RunContext& context, const std::string& key) {
  const Settings& settings = context.settings;
  if (!settings.is_given(key)) return false;
  const Suite& suite = find_suite(context.record.suite);
  const Settings::Entry& given = settings.entries().at(key);
  const auto agrees = [&](const Settings& other) {
    return other.entries().at(key).values == given.values;
  };
  if (settings.is_typed(key)) {
    return !is_one_of(to_toml(given), {"0", "0.0", "false", "[]", "\"\""}) ||
           !agrees(suite.settings(context.record.preset));
  }
  const auto has_it = [&](const Preset& preset) { return agrees(suite.settings(preset.name)); };
  return !agrees(Settings(suite.schema(), true)) && std::ranges::none_of(suite.presets, has_it);
}

/// Only rank 0 knows where each value came from.
void refuse_on_rank_0(const RunContext& context, const std::string& key, const std::string& needs) {
  if (!context.is_new || context.world.rank() != 0 || !is_changed(context, key)) return;
  context.settings.refuse(key, "would have no effect: it needs " + needs);
}

}  // namespace

void refuse_unused_settings(const RunContext& context) {
  context.world.together([&] {
    for (const auto& [key, setting] : context.settings.schema().settings) {
      for (const auto& [text, met] : setting.conditions) {
        if (!met(context.settings, !context.data.empty())) refuse_on_rank_0(context, key, text);
      }
    }
  });
}

void refuse_if_changed(const RunContext& context, const std::string& key,
                       const std::string& needs) {
  context.world.together([&] { refuse_on_rank_0(context, key, needs); });
}

}  // namespace fedbench
