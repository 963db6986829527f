#include "suites/strategies/idle_settings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fedbench::strategies {
namespace {

/// Settings that matter only in some studies.
struct Dependence {
  std::vector<std::string> keys;  ///< One that ends in a dot stands for its whole group.
  bool met;
  std::string needs;
};

std::vector<Dependence> dependences_of(const Options& options, const RunContext& context) {
  const Settings& settings = context.settings;
  const std::string partition = settings.text("partition");
  const auto lists = [&](std::string_view key, std::string_view name) {
    return std::ranges::count(settings.texts(key), name) > 0;
  };
  const bool any_strategy = std::ranges::any_of(
      options.variants, [](const Variant& variant) { return !variant.method->is_baseline(); });
  std::vector<Dependence> all{
      {{"distributor.", "distributions"}, partition == "distributor", "partition=distributor"},
      {{"distributor.hd"}, lists("distributions", "hd"), "hd in distributions"},
      {{"distributor.qd"}, lists("distributions", "qd"), "qd in distributions"},
      {{"data.max_train", "data.outsider_fraction"},
       partition != "distributor",
       "a partition other than distributor"},
      {{"dirichlet_alpha"}, partition == "dirichlet", "partition=dirichlet"},
      {{"clients"}, partition != "by_source", "a partition other than by_source"},
      {{"quality."}, options.needs_quality(), "the distributor or the reject filter"},
      {{"data.synthetic", "data.synthetic_images"}, context.data.empty(), "a run without --data"},
      {{"train.momentum"}, settings.text("train.optimiser") == "sgd", "train.optimiser=sgd"},
      {{"sampling", "dropout", "faults.scaled", "faults.scale"},
       any_strategy,
       "a method that is not a baseline"},
      {{"faults.scale"}, !settings.texts("faults.scaled").empty(), "a client in faults.scaled"},
      {{"restart_optimiser"},
       lists("methods", "local") || lists("methods", "central"),
       "local or central in methods"}};
  for (const Method& method : methods()) {
    all.push_back({{fmt::format("{}.", method.name)},
                   lists("methods", method.name),
                   fmt::format("{} in methods", method.name)});
  }
  return all;
}

}  // namespace

void note_idle_settings(const Design& design, const Options& options, const RunContext& context) {
  const Settings preset = Settings::preset(context.record.suite, context.record.preset);
  const std::vector<Dependence> dependences = dependences_of(options, context);
  const std::size_t clients = design.divisions.front().clients.size();
  for (const auto& setting : context.settings.entries()) {
    const std::string& key = setting.first;
    const std::vector<Settings::Scalar>& values = setting.second.values;
    if (values == preset.entries().at(key).values) continue;
    const auto covers_key = [&](const std::string& name) {
      return name.ends_with('.') ? key.starts_with(name) : key == name;
    };
    const auto unmet = std::ranges::find_if(dependences, [&](const Dependence& dependence) {
      return !dependence.met && std::ranges::any_of(dependence.keys, covers_key);
    });
    if (unmet != dependences.end()) {
      context.note(fmt::format("{} has no effect here: it needs {}.", key, unmet->needs));
    } else if (key.starts_with("distributor.") && values.size() > clients) {
      context.note(fmt::format("{} has {} values, but clients is {}: the rest have no effect.", key,
                               values.size(), clients));
    }
  }
  if (design.model.input_size != options.model.input_size) {
    context.note(fmt::format("model.size is raised from {} to {}, the smallest that {} takes.",
                             options.model.input_size, design.model.input_size,
                             design.model.architecture));
  }
}

}  // namespace fedbench::strategies
