#include "suites/strategies/idle_settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suites/imaging/model_settings.hpp"

namespace fedbench::strategies {

void refuse_idle_settings(const Options& options, const RunContext& context) {
  const Settings& settings = context.settings;
  const bool distributes = settings.text("partition") == "distributor";
  const auto lists = [&](std::string_view name) {
    return std::ranges::count(settings.texts("methods"), name) > 0;
  };
  const bool any_strategy = std::ranges::any_of(
      options.variants, [](const Variant& variant) { return !variant.method->is_baseline(); });
  const auto takes_train = [&options](const Variant& variant) {
    return variant.method->kind != MethodKind::initial &&
           (variant.method->name != "scaffold" || options.scaffold_rate == 0);
  };
  std::vector<Dependence> all{
      {{"distributor.", "distributions"}, distributes, "partition=distributor"},
      needs_listed(settings, "distributor.hd", "hd", "distributions"),
      needs_listed(settings, "distributor.qd", "qd", "distributions"),
      {{"data.max_train", "data.outsider_fraction"},
       !distributes,
       "a partition other than distributor"},
      {{"quality."}, options.needs_quality(), "the distributor or the reject filter"},
      {{"sampling", "dropout", "faults.scaled", "faults.scale"},
       any_strategy,
       "a method that is not a baseline"},
      {{"faults.scale"}, !settings.texts("faults.scaled").empty(), "a client in faults.scaled"},
      {{"restart_optimiser"}, lists("local") || lists("central"), "local or central in methods"},
      {{"train.optimiser", "train.learning_rate", "train.momentum"},
       std::ranges::any_of(options.variants, takes_train),
       "a method that trains by it; scaffold does only if you set train.optimiser and not "
       "scaffold.learning_rate"}};
  std::ranges::move(image_dependences(context), std::back_inserter(all));
  for (const Method& method : methods()) {
    // A train.optimiser of the user's makes scaffold.learning_rate 0.
    if (method.name == "scaffold" && options.scaffold_rate == 0) continue;
    all.push_back(needs_listed(settings, fmt::format("{}.", method.name), method.name, "methods"));
  }
  fedbench::refuse_idle_settings(context, all, settings.texts("methods"));
}

void note_unused_values(const Design& design, const Options& options, const RunContext& context) {
  const Settings preset = Settings::preset(context.record.suite, context.record.preset);
  const std::size_t clients = design.divisions.front().clients.size();
  for (const auto& [key, entry] : context.settings.entries()) {
    if (key.starts_with("distributor.") && entry.values.size() > clients &&
        entry.values != preset.entries().at(key).values) {
      context.note(fmt::format("{} has {} values, but clients is {}: the rest have no effect.", key,
                               entry.values.size(), clients));
    }
  }
  if (design.model.input_size != options.model.input_size) {
    context.note(fmt::format("model.size is raised from {} to {}, the smallest that {} takes.",
                             options.model.input_size, design.model.input_size,
                             design.model.architecture));
  }
}

}  // namespace fedbench::strategies
