#include "runtime/run_options.hpp"

#include <fmt/format.h>

#include "core/setting_text.hpp"
#include "record/record_claim.hpp"
#include "runtime/private_names.hpp"
#include "runtime/resume.hpp"
#include "runtime/study.hpp"

namespace fedbench {

std::string preset_of(const RunOptions& options) {
  if (!options.preset.empty()) return options.preset;
  if (options.resume && has_content(latest_record(options.out))) {
    const Record earlier = read_record(latest_record(options.out));
    if (earlier.suite == options.suite) return earlier.preset;
  }
  return options.data.empty() ? "smoke" : std::string(find_suite(options.suite).usual_preset);
}

Settings layered_settings(const RunOptions& options) {
  const std::string preset = preset_of(options);
  Settings settings = find_suite(options.suite).settings(preset);
  if (options.resume) {
    keep_earlier_defaults(settings, options.suite, preset, latest_record(options.out));
  }
  if (!options.config.empty()) settings.apply_file(options.config);
  for (const std::string& assignment : options.assignments) settings.apply_assignment(assignment);
  if (options.seed) settings.apply_assignment("seed=" + *options.seed);
  for (const auto& derive : settings.schema().derivations) derive(settings);
  for (const auto& [key, setting] : settings.schema().settings) {
    if (!setting.is_path || !settings.is_given(key)) continue;
    const Settings::Entry path{{path_for_this_user(settings.text(key))}};
    const std::string origin = settings.entries().at(key).origin;
    settings.apply_assignment(fmt::format("{}={}", key, to_toml(path)), origin);
  }
  settings.check();
  return settings;
}

}  // namespace fedbench
