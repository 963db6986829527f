#include "suites/strategies/description.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "federation/metrics/metrics.hpp"
#include "suites/averaging.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/privacy_settings.hpp"
#include "suites/strategies/tables.hpp"

namespace fedbench::strategies {
namespace {

constexpr std::size_t kMaxClientsNamed = 8;

void write_images(Table& table, const Design& design, bool with_names) {
  constexpr std::array kOrigins{"estimator", "quality_score", "quality"};
  const std::vector<Sample>& samples = design.plan.dataset.samples;
  table.reserve(samples.size());
  for (std::size_t image = 0; image < samples.size(); ++image) {
    const Sample& sample = samples[image];
    Row row = identify_image(design.plan.dataset, static_cast<std::int32_t>(image), with_names) +
              Row{{"label", sample.label}, {"source", sample.source}, {"group", sample.group}};
    if (!design.qualities.empty()) {
      const auto [origin, score, grade] = design.qualities[image];
      row.emplace_back("quality", name_of(grade));
      row.emplace_back("quality_from", kOrigins.at(static_cast<std::size_t>(origin)));
      row.emplace_back("quality_score", origin == QualityOrigin::stated_grade ? kUndefined : score);
    }
    table.append(row);
  }
}

void write_share(Record& record, const Design& design, const Row& place,
                 const SampleIndices& images, bool with_zeros) {
  if (images.empty() && !with_zeros) return;
  const DatasetIndex& dataset = design.plan.dataset;
  std::vector<int> counts(dataset.classes.size());
  std::vector<std::array<int, kQualities.size()>> by_quality(counts.size());
  for (const std::int32_t image : images) {
    record.results[std::string(kAssignment)].append(place + Row{{"image", image}});
    const std::int32_t label = dataset.samples[image].label;
    ++counts[label];
    if (design.qualities.empty()) continue;
    ++by_quality[label].at(static_cast<std::size_t>(design.qualities[image].grade));
  }
  for (std::size_t label = 0; label < counts.size(); ++label) {
    if (counts[label] == 0 && !with_zeros) continue;
    Row row{{"label", label}, {"class", dataset.classes[label]}, {"n", counts[label]}};
    if (!design.qualities.empty()) {
      const auto [good, usable, reject] = by_quality[label];
      row = row + Row{{"good", good}, {"usable", usable}, {"reject", reject}};
    }
    record.results[std::string(kClientsTable)].append(place + row);
  }
}

void write_division(Record& record, const Design& design, const Division& division,
                    int with_zeros) {
  const auto write = [&](int client, std::string_view split, const SampleIndices& images) {
    write_share(record, design,
                {{"distribution", division.distribution},
                 {"repeat", division.repeat},
                 {"client", client},
                 {"split", split}},
                images, client < with_zeros);
  };
  for (int client = 0; client < std::ssize(division.clients); ++client) {
    for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
      write(client, kSplitNames[split], division.clients[client][split]);
    }
  }
  write(kServer, kExternalTest, division.external_test);
}

void note_quality(const Design& design, const RunContext& context) {
  if (design.qualities.empty() || design.plan.dataset.synthetic()) return;
  constexpr std::array kWays{
      "{} by fedbench's estimator, a stand-in for the paper's RetinaQualEvaluator",
      "{} by the manifest's quality_score", "{} as the manifest grades them"};
  std::vector<std::string> parts;
  for (std::size_t way = 0; way < kWays.size(); ++way) {
    const auto count = std::ranges::count(design.qualities, static_cast<QualityOrigin>(way),
                                          &ImageQuality::origin);
    if (count > 0) parts.push_back(fmt::format(fmt::runtime(kWays[way]), count));
  }
  context.note("Images graded for quality: {}.", fmt::join(parts, "; "));
}

void note_sources(const Design& design, const DataOptions& options, const RunContext& context) {
  const DatasetIndex& dataset = design.plan.dataset;
  const std::vector<std::string> sources = dataset.sources();
  if (sources.size() < 2 || design.divisions.front().clients.size() > kMaxClientsNamed) return;
  std::vector<std::string> names;
  if (!options.partition) {
    for (const std::vector<std::string>& base : bases_of(dataset, options)) {
      names.push_back(base.empty() ? "none" : fmt::format("{}", fmt::join(base, " + ")));
    }
    context.note("The clients' bases, from client 0: {}.", fmt::join(names, ", "));
  } else if (options.partition->kind == PartitionKind::by_source) {
    context.note("Each client is one source, from client 0: {}.", fmt::join(sources, ", "));
  }
}

void note_division(const Design& design, const DataOptions& options, const RunContext& context) {
  const DatasetIndex& dataset = design.plan.dataset;
  const bool has_test = std::ranges::count(dataset.samples, Split::test, &Sample::split) > 0;
  if (!options.partition) {
    context.note("The external test set is a balanced draw from {}.",
                 has_test ? "the data's test split" : "what the clients leave");
    return;
  }
  context.note(has_test
                   ? "The external test set is the data's test split."
                   : fmt::format("The external test set is {:g}% of the images, held out first.",
                                 100 * options.outsider_fraction));
}

void note_share(const Design& design, const DataOptions& options, const RunContext& context) {
  const Division& division = design.divisions.front();
  const std::size_t images = design.plan.dataset.samples.size();
  std::size_t used = division.external_test.size();
  for (const ClientImages& client : division.clients) {
    for (const SampleIndices& split : client) used += split.size();
  }
  note_size(context, {&design.model.input_size, 1}, used, images);
  if (used == images || !options.partition) return;
  context.note("The rest are not used: data.max_train is {} and data.max_outsiders {}.",
               options.max_train, options.max_outsiders);
}

/// A list that is longer than the clients, and a size that the model cannot take.
void note_unused_values(const Design& design, const Options& options, const RunContext& context) {
  const Settings preset = find_suite(context.record.suite).settings(context.record.preset);
  const std::size_t clients = design.divisions.front().clients.size();
  for (const auto& [key, entry] : context.settings.entries()) {
    if (key.starts_with("distributor.") && entry.values.size() > clients &&
        entry.values != preset.entries().at(key).values) {
      context.note("{} has {} values, but clients is {}: the rest have no effect.", key,
                   entry.values.size(), clients);
    }
  }
  if (design.model.input_size != options.model.input_size) {
    context.note("model.size is raised from {} to {}, the smallest that {} takes.",
                 options.model.input_size, design.model.input_size, design.model.architecture);
  }
}

}  // namespace

void describe_study(const Design& design, const Options& options, const RunContext& context) {
  const DatasetIndex& dataset = design.plan.dataset;
  Record& record = context.record;
  const int with_zeros =
      clients_with_zero_counts(context.settings, design.divisions.size(),
                               design.divisions.front().clients.size(), dataset.classes.size());
  if (context.world.rank() == 0) {
    write_images(record.measurements[std::string(kImages)], design,
                 context.settings.flag("record.names"));
    for (const std::string_view name : {kAssignment, kClientsTable})
      record.results[std::string(name)].reserve(dataset.samples.size() * design.divisions.size());
    for (const Division& division : design.divisions)
      write_division(record, design, division, with_zeros);
  }
  context.progress.say(fmt::format("{}: {} images of {} classes; clients: {}; runs: {}",
                                   record.data, dataset.samples.size(), dataset.classes.size(),
                                   design.divisions.front().clients.size(), design.places.size()));
  note_share(design, options.data, context);
  state_privacy(record, options.protocols,
                "the baselines, the scores, losses and image counts, who took part, or several "
                "runs taken together",
                client_sizes(design.plan));
  context.note(
      "The model is {}, started from {}. The paper fine-tunes a fundus model of its own, which "
      "fedbench lacks.",
      design.model.architecture, start_text(design.model, design.checkpoint));
  describe_protocols(context, options.protocols);
  note_quality(design, context);
  note_sources(design, options.data, context);
  note_division(design, options.data, context);
  if (std::ranges::any_of(design.plan.shards, &SampleIndices::empty)) {
    context.note("A client that has only Reject images to train on sits out under the filter.");
  }
  for (const std::string& sentence : describe_recipe(context.settings)) context.note(sentence);
  note_unused_values(design, options, context);
}

}  // namespace fedbench::strategies
