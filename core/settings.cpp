#include "core/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <set>

#include "core/error.hpp"
#include "core/nearest.hpp"
#include "core/setting_text.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

using Entry = Settings::Entry;
using Scalar = Settings::Scalar;

constexpr std::size_t kLargestConfig = std::size_t{1} << 20;
constexpr const char* kDefaults = "the defaults";  ///< An origin.

[[noreturn]] void refuse_entry(std::string_view key, const Entry& entry, std::string_view why) {
  throw InputError("{} = {} ({}) {}", key, to_toml(entry), entry.origin, why);
}

std::string text_of(const Scalar& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

/// The value as a double; NaN unless it is a number.
double number_of(const Scalar& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  return std::holds_alternative<double>(value) ? std::get<double>(value) : std::nan("");
}

/// The value in its declared type, so that 1, 1.0 and 1e0 make one configuration.
Scalar converted(std::string_view key, const Entry& given, const Scalar& declared,
                 bool takes_flag) {
  if (given.is_list) refuse_entry(key, given, "must be one value, not a list");
  const Scalar& value = given.values.front();
  const double number = number_of(value);
  if (std::holds_alternative<double>(declared)) {
    if (!std::isfinite(number)) refuse_entry(key, given, "must be a number, such as 0.5 or 1e-3");
    return number;
  }
  if (value.index() == declared.index()) return value;
  if (std::holds_alternative<bool>(declared)) refuse_entry(key, given, "must be true or false");
  if (std::holds_alternative<std::string>(declared)) {
    if (std::isnan(number) && !takes_flag) refuse_entry(key, given, "must be text in quotes");
    return text_of(value);
  }
  if (std::trunc(number) != number || std::abs(number) > 0x1p53) {
    refuse_entry(key, given, "must be a whole number");
  }
  return static_cast<std::int64_t>(number);
}

std::string read_config(const std::filesystem::path& file) {
  std::ifstream input(file, std::ios::binary);
  std::string text(kLargestConfig + 1, '\0');
  if (!input || input.read(text.data(), std::ssize(text)).bad()) {
    throw InputError("cannot read the config file {}: {}", file.string(), std::strerror(errno));
  }
  text.resize(input.gcount());
  if (text.size() > kLargestConfig) {
    throw InputError("{} is over 1 MiB, too large for a config file", file.string());
  }
  return text;
}

}  // namespace

Settings::Settings(Schema schema, bool as_before)
    : schema_(std::make_shared<Schema>(std::move(schema))) {
  std::string lines;
  for (const auto& [key, setting] : schema_->settings) {
    const bool differs = as_before && !setting.earlier.empty();
    lines += fmt::format("{} = {}\n", key, differs ? setting.earlier : setting.usual);
  }
  entries_ = parse_toml(lines, kDefaults);
  for (auto& [key, held] : entries_) held.origin = kDefaults;
}

Settings::Settings(std::string_view toml) : entries_(parse_toml(toml, "the configuration")) {}

void Settings::apply_toml(std::string_view toml, const std::string& origin) {
  apply(parse_toml(toml, origin));
}

void Settings::apply_file(const std::filesystem::path& file) {
  apply_toml(read_config(file), file);
}

void Settings::apply_assignment(std::string_view assignment, const std::string& origin) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw InputError("--set takes KEY=VALUE, not \"{}\"", assignment);
  }
  const std::string key(trimmed(assignment.substr(0, equals)));
  apply({{key, parse_typed_value(assignment.substr(equals + 1), entry(key, origin), origin)}});
}

void Settings::apply(const Entries& layer) {
  for (auto [key, given] : layer) {
    const Entry& declared = entry(key, given.origin);
    const auto* text = given.is_list ? nullptr : std::get_if<std::string>(given.values.data());
    const bool has_several =
        given.is_list || (text != nullptr && text->find(',') != std::string::npos);
    if (has_several && !declared.is_list &&
        !std::holds_alternative<std::string>(declared.values[0]) && has("sweep." + key)) {
      refuse_entry(key, given, fmt::format("must be one value: list several in sweep.{}", key));
    }
    const auto setting = schema_->settings.find(key);
    const bool takes_flag = setting != schema_->settings.end() &&
                            std::ranges::count(setting->second.choices, "true") > 0;
    if (!declared.is_list) given.values = {converted(key, given, declared.values[0], takes_flag)};
    given.is_list = declared.is_list;
    entries_[key] = std::move(given);
  }
}

void Settings::check_value(const Setting& setting, const Scalar& value) const {
  const bool is_list = entry(setting.key).is_list;
  const auto require = [&](bool holds, const std::string& limit) {
    if (holds) return;
    refuse(setting.key,
           (is_list ? fmt::format("has {}: each must be ", to_toml(value)) : "must be ") + limit);
  };
  if (!setting.choices.empty()) {
    return require(std::ranges::count(setting.choices, text_of(value)) > 0, setting.limits());
  }
  if (std::isinf(setting.least)) return;
  const double number = number_of(value);
  require(std::isfinite(number), "a number");
  require(!setting.is_whole || std::trunc(number) == number, "a whole number");
  require(setting.allows(number), setting.limits());
}

void Settings::check() const {
  for (const auto& [key, setting] : schema_->settings) {
    if (setting.is_axis && entry(key).values.empty()) refuse(key, "must not be empty");
    std::set<std::string> seen;
    for (const Scalar& held : entry(key).values) {
      check_value(setting, held);
      const double number = number_of(held);
      const std::string name = std::isnan(number) ? text_of(held) : text_of(number + 0.0);
      if (!seen.insert(name).second && setting.is_distinct) refuse(key, "has " + name + " twice");
    }
  }
}

const Entry& Settings::entry(std::string_view key, std::string_view origin) const {
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
  std::vector<std::string_view> keys;
  for (const auto& [known, value] : entries_) keys.push_back(known);
  std::string hint = suggestion(key, keys);
  // Its help tells a namesake apart: train.epsilon is Adam's, and no privacy budget.
  for (const auto& [known, setting] : schema().settings) {
    if (hint.ends_with('"' + known + "\"?")) hint += " " + setting.help;
  }
  throw InputError("unknown setting \"{}\" ({}){}", key, origin, hint);
}

void Settings::refuse(std::string_view key, std::string_view why) const {
  refuse_entry(key, entry(key), why);
}

int Settings::integer(std::string_view key) const {
  static_cast<void>(value<std::int64_t>(key));
  return integers(key).front();
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  std::vector<std::string> result;
  std::ranges::transform(entry(key).values, std::back_inserter(result), text_of);
  return result;
}

std::vector<int> Settings::integers(std::string_view key) const {
  constexpr int kMax = std::numeric_limits<int>::max();
  std::vector<int> result;
  for (const double number : reals(key)) {
    if (!(std::abs(number) <= kMax)) refuse(key, fmt::format("must be at most {}", kMax));
    result.push_back(static_cast<int>(number));
  }
  return result;
}

std::vector<double> Settings::reals(std::string_view key) const {
  std::vector<double> result;
  for (const Scalar& held : entry(key).values) {
    const bool* flag = std::get_if<bool>(&held);
    result.push_back(flag == nullptr ? number_of(held) + 0.0 : *flag);  // -0 becomes 0.
  }
  return result;
}

bool Settings::lists(std::string_view key, std::string_view text) const {
  return std::ranges::count(texts(key), text) > 0;
}

bool Settings::is_given(std::string_view key) const {
  return entry(key).origin != kDefaults && !entry(key).origin.starts_with("preset ");
}

bool Settings::is_typed(std::string_view key) const { return entry(key).origin == kCommandLine; }

std::string Settings::toml() const {
  std::string lines;
  for (const auto& [key, held] : entries_) {
    const auto setting = schema_->settings.find(key);
    const bool is_left_out = setting != schema_->settings.end() && !setting->second.is_listed &&
                             to_toml(held) == setting->second.usual;
    if (!is_left_out) lines += fmt::format("{} = {}\n", key, to_toml(held));
  }
  return lines;
}

}  // namespace fedbench
