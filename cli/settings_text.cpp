#include "cli/settings_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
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

/// One column of a setting's row: each text, with the suites that have it.
using SuitesByText = std::map<std::string, std::vector<std::string_view>>;

/// The commonest text, and then each other one after its suites.
std::string merged(const SuitesByText& cell) {
  const auto common =
      std::ranges::max_element(cell, {}, [](const auto& entry) { return entry.second.size(); });
  const bool leads = cell.size() == 1 || common->second.size() > 1;
  std::vector<std::string> lines;
  if (leads) lines.push_back(common->first);
  for (const auto& [text, suites] : cell) {
    if (!leads || text != common->first)
      lines.push_back(fmt::format("{}: {}", fmt::join(suites, ", "), text));
  }
  return fmt::to_string(fmt::join(lines, "<br>"));
}

std::string suites_text(const std::vector<std::string_view>& suites) {
  std::vector<std::string_view> others;
  for (const Suite& suite : Registry<Suite>::all()) {
    if (std::ranges::count(suites, suite.name) == 0) others.push_back(suite.name);
  }
  if (others.size() > 1) return fmt::to_string(fmt::join(suites, ", "));
  return others.empty() ? "all" : fmt::format("not {}", others.front());
}

/// The words that the setting takes, or its interval.
std::string values_text(const Setting& setting) {
  if (!setting.choices.empty()) return fmt::format("`{}`", fmt::join(setting.choices, "`, `"));
  if (std::isinf(setting.least)) return "";
  return fmt::format("{}{:g}, {:g}{}", setting.excludes_least ? '(' : '[', setting.least,
                     setting.most, setting.excludes_most || std::isinf(setting.most) ? ')' : ']');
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
  struct Line {
    std::vector<std::string_view> suites;
    SuitesByText usual, values, help;
    bool changes_results = true;
  };
  std::map<std::string, Line> lines;
  for (const Suite& suite : Registry<Suite>::all()) {
    const Settings settings(suite.schema());
    for (const auto& [key, setting] : settings.schema().settings) {
      if (!setting.is_listed) continue;
      Settings::Entry usual = settings.entries().at(key);
      if (setting.is_axis && usual.values.size() == 1) usual.is_list = false;
      Line& line = lines[key];
      line.suites.push_back(suite.name);
      line.usual[fmt::format("`{}`", to_toml(usual))].push_back(suite.name);
      line.values[values_text(setting)].push_back(suite.name);
      line.help[setting.help].push_back(suite.name);
      line.changes_results = setting.changes_results;
    }
  }
  std::string text = R"(# Settings

<!-- Made by `fedbench list --reference`. -->

Give a setting as `--set KEY=VALUE`, or many in a TOML file as `--config FILE`. **Every run has a
[preset](commands.md#run), which overrides some of these defaults.** To see your run's values, and
what each needs to take effect, use `fedbench list SUITE --preset NAME`. In `experiment` and
`strategies`, a strategy's own setting also takes a list. Each op has a key `kernel.OP`, for
[its variants](tutorial-kernel.md).
)";
  for (const bool changes_results : {true, false}) {
    text += fmt::format("\n## {}\n\n| Setting | Suites | Default | Meaning | Values |\n{}\n",
                        changes_results ? "The study" : "Settings that change no result",
                        "|---|---|---|---|---|");
    for (const auto& [key, line] : lines) {
      if (line.changes_results != changes_results) continue;
      text += fmt::format("| `{}` | {} | {} | {} | {} |\n", key, suites_text(line.suites),
                          merged(line.usual), merged(line.help), merged(line.values));
    }
  }
  return text;
}

}  // namespace fedbench
