#include "cli/settings_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "core/setting_text.hpp"

namespace fedbench {
namespace {

std::string help_of(const Setting& setting) {
  std::string text = setting.help;
  if (const std::string limits = setting.limits(); !limits.empty()) {
    text += fmt::format(" {} is {}.", setting.usual.starts_with('[') ? "Each" : "It", limits);
  }
  for (const auto& condition : setting.conditions)
    text += fmt::format(" It needs {}.", condition.text);
  return setting.changes_results ? text : text + " It changes no result.";
}

}  // namespace

std::string config_text(const Suite& suite, const std::string& preset) {
  const Settings settings = suite.settings(preset);
  std::string text = fmt::format(
      "# Every setting of the {0} study under the preset {1}. Change any, and give this file to\n"
      "#   fedbench run {0} --preset {1} --config FILE\n",
      suite.name, preset);
  for (const auto& [key, setting] : settings.schema().settings) {
    if (!setting.is_listed) continue;
    text += fmt::format("\n# {}\n{} = {}\n", help_of(setting), key,
                        to_toml(settings.entries().at(key)));
  }
  return text;
}

std::string settings_reference() {
  // The suites that share a key, its help and its default share a row.
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<std::string_view>> rows;
  for (const Suite& suite : Registry<Suite>::all()) {
    const Settings settings(suite.schema());
    for (const auto& [key, setting] : settings.schema().settings) {
      if (setting.is_listed)
        rows[{key, help_of(setting), to_toml(settings.entries().at(key))}].push_back(suite.name);
    }
  }
  std::string text =
      "# Settings\n\n<!-- Made by `fedbench list --reference`. -->\n\n"
      "Give one as `--set KEY=VALUE`, or many in a TOML file as `--config FILE`. A preset changes "
      "some\n"
      "of these defaults, and `fedbench list SUITE --preset NAME` prints them all as it has them. "
      "A new\n"
      "run refuses a changed setting that lacks what it needs. Each op also has a key `kernel.OP`, "
      "for\n"
      "[its variants](tutorial-kernel.md).\n\n| Setting | Default | Suites | Meaning "
      "|\n|---|---|---|---|\n";
  for (const auto& [row, suites] : rows) {
    const auto& [key, help, usual] = row;
    const bool in_all = suites.size() == Registry<Suite>::all().size();
    text += fmt::format("| `{}` | `{}` | {} | {} |\n", key, usual,
                        in_all ? "all" : fmt::to_string(fmt::join(suites, ", ")), help);
  }
  return text;
}

}  // namespace fedbench
