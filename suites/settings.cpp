#include "suites/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <set>
#include <span>

#include "core/error.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"
#include "kernels/variants.hpp"
#include "suites/presets.hpp"
#include "suites/run_settings.hpp"
#include "suites/setting_text.hpp"

namespace fedbench {
namespace {

using Entry = Settings::Entry;
using Scalar = Settings::Scalar;

constexpr std::size_t kLargestConfig = std::size_t{1} << 20;
constexpr int kMaxThreadsPerJob = 1024;
constexpr std::string_view kKernelKeys = "kernel.";
constexpr std::string_view kRecompute = "run.recompute";  ///< "auto", true or false.

[[noreturn]] void refuse_entry(std::string_view key, const Entry& entry, std::string_view why) {
  throw InputError(fmt::format("{} = {} ({}) {}", key, to_toml(entry), entry.origin, why));
}

std::string text_of(const Scalar& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

/// NaN for anything but a number.
double number_of(const Scalar& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  return std::holds_alternative<double>(value) ? std::get<double>(value) : std::nan("");
}

/// In the declared type, so that 1, 1.0 and 1e0 make one configuration.
Scalar converted(std::string_view key, const Entry& given, const Scalar& declared) {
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
    if (std::isnan(number) && key != kRecompute) refuse_entry(key, given, "must be text in quotes");
    return text_of(value);
  }
  if (std::trunc(number) != number || std::abs(number) > 0x1p53) {
    refuse_entry(key, given, "must be a whole number");
  }
  return static_cast<std::int64_t>(number);
}

template <class Number>
std::string range_text(Number least, Number most) {
  return most == std::numeric_limits<Number>::max()
             ? fmt::format("must be at least {}", least)
             : fmt::format("must be from {} to {}", least, most);
}

std::string read_config(const std::filesystem::path& file) {
  std::ifstream input(file, std::ios::binary);
  std::string text(kLargestConfig + 1, '\0');
  if (!input || input.read(text.data(), std::ssize(text)).bad()) {
    throw InputError(
        fmt::format("cannot read the config file {}: {}", file.string(), std::strerror(errno)));
  }
  text.resize(input.gcount());
  if (text.size() > kLargestConfig) {
    throw InputError(fmt::format("{} is over 1 MiB, too large for a config file", file.string()));
  }
  return text;
}

bool is_default_kernel(std::string_view key, const Entry& entry) {
  return key.starts_with(kKernelKeys) &&
         entry.values == std::vector<Scalar>{std::string(kDefaultKernel)};
}

}  // namespace

Settings::Settings(std::string_view toml) : entries_(parse_toml(toml, "the configuration")) {}

Settings Settings::kernels_alone() {
  Settings settings("");
  for (const std::string_view op : op_names()) {
    settings.entries_[fmt::format("{}{}", kKernelKeys, op)] = {
        {std::string(kDefaultKernel)}, false, "common.toml"};
  }
  return settings;
}

Settings Settings::preset(std::string_view suite, std::string_view name) {
  const std::vector<Preset> presets = presets_of(suite);
  const auto found = std::ranges::find(presets, name, &Preset::name);
  if (found == presets.end()) {
    std::vector<std::string> names(presets.size());
    std::ranges::transform(presets, names.begin(), &Preset::name);
    throw InputError(
        fmt::format("{} has no preset \"{}\": use {}", suite, name, fmt::join(names, ", ")));
  }
  Settings settings = kernels_alone();
  for (const std::string& file :
       {fmt::format("{}/defaults.toml", suite), std::string("common.toml")}) {
    settings.entries_.merge(parse_toml(embedded_toml(file), file));
  }
  settings.apply(parse_toml(found->toml, fmt::format("preset {}", name)));
  return settings;
}

Settings Settings::unrecorded(std::string_view suite, std::string_view preset_name) {
  Settings settings = preset(suite, preset_name);
  Entries earlier = parse_toml(embedded_toml("unrecorded.toml"), "unrecorded.toml");
  std::erase_if(earlier, [&](const auto& one) { return !settings.entries_.contains(one.first); });
  settings.apply(earlier);
  return settings;
}

void Settings::apply_file(const std::filesystem::path& file) {
  apply(parse_toml(read_config(file), file));
}

void Settings::apply_assignment(std::string_view assignment, const std::string& origin) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw InputError(fmt::format("--set takes KEY=VALUE, not \"{}\"", assignment));
  }
  const std::string key(trimmed(assignment.substr(0, equals)));
  apply({{key, parse_typed_value(assignment.substr(equals + 1), entry(key, origin), origin)}});
}

void Settings::apply(const Entries& layer) {
  for (const auto& [key, given] : layer) {
    const Entry& declared = entry(key, given.origin);
    entries_[key] = {
        declared.is_list ? given.values : std::vector{converted(key, given, declared.values[0])},
        declared.is_list, given.origin};
  }
}

const Entry& Settings::entry(std::string_view key, std::string_view origin) const {
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
  std::vector<std::string_view> keys;
  for (const auto& [known, value] : entries_) keys.push_back(known);
  const std::string advice =
      keys.empty() ? "" : fmt::format(": did you mean \"{}\"?", nearest_name(key, keys));
  throw InputError(fmt::format("unknown setting \"{}\" ({}){}", key, origin, advice));
}

template <class T>
const T& Settings::value(std::string_view key) const {
  const Entry& held = entry(key);
  const T* value = held.is_list ? nullptr : std::get_if<T>(held.values.data());
  if (value == nullptr) refuse(key, "is not of the type that the suite reads");
  return *value;
}

void Settings::refuse(std::string_view key, std::string_view why) const {
  refuse_entry(key, entry(key), why);
}

bool Settings::flag(std::string_view key) const { return value<bool>(key); }

int Settings::integer(std::string_view key, int least, int most) const {
  const auto number = value<std::int64_t>(key);
  if (number > most) refuse(key, fmt::format("must be from {} to {}", least, most));
  if (number < least) refuse(key, range_text(least, most));
  return static_cast<int>(number);
}

double Settings::real(std::string_view key, double least, double most) const {
  const auto number = value<double>(key);
  if (number < least || number > most) refuse(key, range_text(least, most));
  return number;
}

double Settings::positive(std::string_view key, double most) const {
  if (value<double>(key) <= 0) refuse(key, "must be above 0");
  return real(key, 0, most);
}

std::string Settings::text(std::string_view key) const { return value<std::string>(key); }

std::string Settings::choice(std::string_view key,
                             std::initializer_list<std::string_view> choices) const {
  std::string chosen = text(key);
  if (std::ranges::find(choices, chosen) == choices.end()) {
    refuse(key, fmt::format("must be one of: {}", fmt::join(std::span(choices), ", ")));
  }
  return chosen;
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  const std::vector<Scalar>& values = entry(key).values;
  std::vector<std::string> result(values.size());
  std::ranges::transform(values, result.begin(), text_of);
  return result;
}

std::vector<int> Settings::integers(std::string_view key, int least, int most) const {
  std::vector<int> result;
  for (const Scalar& held : entry(key).values) {
    const double number = number_of(held);
    if (std::trunc(number) != number) refuse(key, "must be a list of whole numbers");
    if (number < least || number > most) {
      refuse(key, fmt::format("has {}: each must be from {} to {}", number, least, most));
    }
    result.push_back(static_cast<int>(number));
  }
  return result;
}

std::vector<double> Settings::reals(std::string_view key, double least, double most) const {
  std::vector<double> result;
  for (const Scalar& held : entry(key).values) {
    const double number = number_of(held);
    if (!std::isfinite(number)) refuse(key, "must be a list of numbers");
    if (number < least || number > most) {
      refuse(key, fmt::format("has {}: each {}", number, range_text(least, most)));
    }
    result.push_back(number + 0.0);  // -0 is 0.
  }
  return result;
}

std::vector<std::string> Settings::choices(std::string_view key,
                                           std::initializer_list<std::string_view> allowed) const {
  std::vector<std::string> chosen = texts(key);
  for (const std::string& name : chosen) {
    if (is_one_of(name, allowed)) continue;
    refuse(key, fmt::format("has \"{}\": each must be one of: {}", name,
                            fmt::join(std::span(allowed), ", ")));
  }
  return chosen;
}

void Settings::require_distinct(std::string_view key) const {
  std::set<std::string> seen;
  for (const Scalar& held : entry(key).values) {
    const double number = number_of(held);
    const std::string name = std::isnan(number) ? text_of(held) : text_of(number + 0.0);
    if (!seen.insert(name).second) refuse(key, fmt::format("has {} twice", name));
  }
}

void Settings::require_axis(std::string_view key) const {
  if (entry(key).values.empty()) refuse(key, "must not be empty");
  require_distinct(key);
}

std::uint64_t Settings::seed() const {
  const auto seed = value<std::int64_t>("seed");
  if (seed < 0) refuse("seed", "must not be negative");
  return seed;
}

KernelChoice Settings::kernels() const {
  KernelChoice choice;
  for (const auto& [key, held] : entries_) {
    if (!key.starts_with(kKernelKeys) || is_default_kernel(key, held)) continue;
    choice[key.substr(kKernelKeys.size())] = text(key);
  }
  return choice;
}

Precision Settings::precision(DeviceKind device) const {
  const std::string asked = choice("precision", {"auto", "fp32", "tf32", "bf16"});
  const std::string on_gpu = entries_.contains("gpu_precision")
                                 ? choice("gpu_precision", {"fp32", "tf32", "bf16"})
                                 : "fp32";
  if (asked != "auto") return parse_precision(asked);
  return device == DeviceKind::cuda ? parse_precision(on_gpu) : Precision::fp32;
}

StreamOptions Settings::stream_options(const DeviceInfo& device, int ranks) const {
  const std::string recompute = choice(kRecompute, {"auto", "true", "false"});
  const int jobs = entries_.contains("run.jobs_per_gpu") ? read_jobs_per_gpu(*this) : 1;
  return {.precision = precision(device.kind),
          .deterministic = flag("deterministic"),
          .cuda_graphs = flag("cuda_graphs"),
          .threads = integer("threads_per_job", 1, kMaxThreadsPerJob),
          .kernels = kernels(),
          .recompute = recompute != "false",
          .ample_bytes = recompute == "auto" ? ample_bytes(device, ranks * jobs) : 0,
          .check_convolutions = true};
}

std::string Settings::toml() const {
  std::string lines;
  for (const auto& [key, held] : entries_) {
    if (!is_default_kernel(key, held)) lines += fmt::format("{} = {}\n", key, to_toml(held));
  }
  return lines;
}

}  // namespace fedbench
