#include "suites/experiment/sweep.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "federation/strategies/strategy.hpp"
#include "suites/reading_settings.hpp"

namespace fedbench::experiment {
namespace {

constexpr std::string_view kSweep = "sweep.";
constexpr std::size_t kMaxCombinations = 2000;
constexpr std::array kOwnKeys{"rounds",         "train.optimiser",    "train.learning_rate",
                              "train.momentum", "train.weight_decay", "train.batch",
                              "train.epochs",   "train.steps"};

std::string sweep_key(std::string_view key) { return fmt::format("{}{}", kSweep, key); }

/// Why a study has only one value of the setting; empty if it can be swept.
std::string_view reason_not_to_sweep(const Setting& setting) {
  const std::string& key = setting.key;
  Schema reading;
  declare_reading(reading, Reads::images_or_tables);
  if (reading.settings.contains(key) || key.starts_with("data.synthetic"))
    return "a study reads its data once";
  if (key == "seed" || key == "repeats") return "use repeats";
  if (key == "methods") return "it is a list already";
  if (!setting.changes_results || key.starts_with("select.") ||
      is_one_of(key, {"baseline", "specificity", "track_test", "record.names", "precision",
                      "gpu_precision", "deterministic", "cuda_graphs", "threads_per_job"})) {
    return "it holds for the whole study";
  }
  return "";
}

std::vector<std::string> swept_keys(const Settings& settings) {
  std::vector<std::string> keys;
  for (const auto& [key, entry] : settings.entries()) {
    if (key.starts_with(kSweep) && !entry.values.empty()) keys.push_back(key.substr(kSweep.size()));
  }
  return keys;
}

/// The last key's values change fastest.
std::vector<Choice> combinations(const Settings& settings, const std::vector<std::string>& keys) {
  std::vector<Choice> all(1);
  for (const std::string& key : keys) {
    const std::vector<std::string> values = settings.texts(sweep_key(key));
    if (all.size() * values.size() > kMaxCombinations) {
      settings.refuse(sweep_key(key), fmt::format("makes over {} combinations", kMaxCombinations));
    }
    for (Choice& choice : std::exchange(all, {})) {
      for (const std::string& value : values) {
        choice[key] = value;
        all.push_back(choice);
      }
    }
  }
  return all;
}

/// The settings with those values in place of their sweeps.
Settings with(Settings settings, const Choice& choice) {
  for (const auto& [key, value] : choice) {
    settings.apply_assignment(fmt::format("{}={}", key, value), sweep_key(key));
    settings.apply_assignment(sweep_key(key) + "=[]");
  }
  return settings;
}

Settings for_method(Settings settings, const std::string& method) {
  settings.apply_assignment("methods=" + method);
  for (const char* key : kOwnKeys) {
    const std::string own = fmt::format("{}.{}", method, key);
    if (!settings.text(own).empty())
      settings.apply_assignment(fmt::format("{}={}", key, settings.text(own)), own);
  }
  return settings;
}

/// The first of the setting's conditions that is not met, or null.
const Setting::Condition* unmet(const Settings& settings, const std::string& key, bool has_data) {
  for (const Setting::Condition& condition : settings.schema().settings.at(key).conditions) {
    if (!condition.met(settings, has_data)) return &condition;
  }
  return nullptr;
}

/// A setting is in use if any swept value puts it to use, or any method's own value does.
void widen_conditions(Setting& setting) {
  for (Setting::Condition& condition : setting.conditions) {
    condition.met = [met = condition.met](const Settings& settings, bool has_data) {
      if (met(settings, has_data)) return true;
      for (const std::string& key : swept_keys(settings)) {
        for (const Choice& choice : combinations(settings, {key})) {
          if (met(with(settings, choice), has_data)) return true;
        }
      }
      return std::ranges::any_of(settings.texts("methods"), [&](const std::string& method) {
        return met(for_method(settings, std::string(find_method(method).name)), has_data);
      });
    };
  }
}

/// By default, the optimiser's settings and the methods' are tuned. Those of the work and of the
/// federation are compared.
bool is_tuned(const Settings& settings, const std::string& key) {
  if (settings.lists("select.settings", key)) return true;
  if (!settings.lists("select.settings", "auto") || key.ends_with("epochs") ||
      key.ends_with("steps") || key.ends_with("rounds") || key == "train.cohort")
    return false;
  const std::string group = key.substr(0, key.find('.'));
  return group == "train" || key == "model.dropout" ||
         std::ranges::count(Registry<Method>::all(), group, &Method::name) > 0;
}

/// The swept keys that are compared, and those that are tuned.
std::array<std::vector<std::string>, 2> sort_keys(const Settings& settings) {
  std::array<std::vector<std::string>, 2> keys;
  for (const std::string& key : swept_keys(settings)) {
    const std::string_view reason = reason_not_to_sweep(settings.schema().settings.at(key));
    if (!reason.empty())
      settings.refuse(sweep_key(key), fmt::format("cannot be swept: {}", reason));
    keys.at(is_tuned(settings, key) ? 1 : 0).push_back(key);
  }
  for (const std::string& key : settings.texts("select.settings")) {
    if (key != "auto" && std::ranges::count(keys[1], key) == 0)
      settings.refuse("select.settings", fmt::format("has {}, which is not swept", key));
  }
  return keys;
}

}  // namespace

std::string text_of(const Choice& choice) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : choice) parts.push_back(fmt::format("{}={}", key, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

void declare_sweep(Schema& schema) {
  for (const Method& method : Registry<Method>::all()) {
    for (const char* key : kOwnKeys) {
      Setting own(fmt::format("{}.{}", method.name, key), R"("")",
                  fmt::format("This method's own {}.", key));
      own.is_listed = false;
      schema.add({own.when("methods", std::string(method.name))});
    }
  }
  std::vector<Setting> sweeps;
  for (auto& [key, setting] : schema.settings) {
    if (key.starts_with("kernel.")) continue;
    widen_conditions(setting);
    sweeps.emplace_back(sweep_key(key), "[]", fmt::format("The values of {} to run.", key))
        .distinct()
        .is_listed = false;
  }
  schema.add(sweeps);
  // A value that is typed replaces a sweep from a preset or a file, as does a file's value a
  // preset's sweep.
  schema.derivations.emplace_back([](Settings& settings) {
    for (const std::string& key : swept_keys(settings)) {
      if (settings.is_typed(sweep_key(key))) continue;
      if (settings.is_given(sweep_key(key)) ? settings.is_typed(key) : settings.is_given(key))
        settings.apply_assignment(sweep_key(key) + "=[]", key);
    }
  });
}

std::vector<Point> expand_sweep(const RunContext& context) {
  const Settings& given = context.settings;
  const bool has_data = !context.data.empty();
  // A rerun types every setting, and only rank 0 knows which were typed.
  context.world.together([&] {
    for (const std::string& key : swept_keys(given)) {
      if (context.is_new && context.world.rank() == 0 && given.is_typed(key))
        given.refuse(key, "would have no effect beside " + sweep_key(key));
    }
  });
  const auto [compared, tuned] = sort_keys(given);
  combinations(given, swept_keys(given));  // This refuses too many.
  const Settings preset = find_suite(context.record.suite).settings(context.record.preset);
  std::vector<Point> points;
  std::set<std::tuple<Choice, std::string, Choice>> seen;
  std::set<std::string> used;
  for (Choice& condition : combinations(given, compared)) {
    const Settings under_condition = with(given, condition);
    std::erase_if(condition, [&](const auto& one) {
      return unmet(under_condition, one.first, has_data) != nullptr;
    });
    for (const std::string& method : given.texts("methods")) {
      for (Choice& choice : combinations(given, tuned)) {
        const Settings settings =
            for_method(with(under_condition, choice), std::string(find_method(method).name));
        std::erase_if(choice, [&](const auto& one) {
          return settings.entries().at(one.first).origin != sweep_key(one.first) ||
                 unmet(settings, one.first, has_data) != nullptr;
        });
        if (!seen.emplace(condition, method, choice).second) continue;
        settings.check();
        for (const Choice* part : {&condition, &choice}) {
          for (const auto& [key, value] : *part) used.insert(key);
        }
        points.push_back({settings, condition, choice});
      }
    }
  }
  for (const std::string& key : swept_keys(given)) {
    if (used.contains(key) || given.texts(sweep_key(key)) == preset.texts(sweep_key(key))) continue;
    const Setting::Condition* needed = unmet(given, key, has_data);
    given.refuse(sweep_key(key),
                 "would have no effect: " + (needed == nullptr ? "each method has its own value"
                                                               : "it needs " + needed->text));
  }
  return points;
}

std::vector<std::string> sweep_notes(const Settings& settings, std::span<const Point> points) {
  std::vector<std::string> notes;
  for (const std::string& method : settings.texts("methods")) {
    Choice own;
    std::set<std::string> missed;
    for (const char* key : kOwnKeys) {
      const std::string value = settings.text(fmt::format("{}.{}", method, key));
      if (!value.empty()) own[key] = value;
      const auto is_reached = [&](const Point& point) {
        return point.settings.lists("methods", method) &&
               (point.tuned.contains(key) || point.condition.contains(key));
      };
      if (value.empty() && !settings.texts(sweep_key(key)).empty() &&
          std::ranges::none_of(points, is_reached))
        missed.insert(key);
    }
    if (!own.empty()) notes.push_back(fmt::format("{} has its own {}.", method, text_of(own)));
    if (!missed.empty() && method != "initial")
      notes.push_back(
          fmt::format("The sweep of {} does not reach {}.", fmt::join(missed, " and "), method));
  }
  return notes;
}

}  // namespace fedbench::experiment
