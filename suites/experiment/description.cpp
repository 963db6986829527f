#include "suites/experiment/description.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "core/number_text.hpp"
#include "suites/averaging.hpp"
#include "suites/experiment/tables.hpp"
#include "suites/imaging/image_data.hpp"
#include "suites/imaging/model_settings.hpp"
#include "suites/privacy_settings.hpp"

namespace fedbench::experiment {
namespace {

/// Calls each(client, split, samples) for the parts of a division, which share no sample.
void for_each_part(const Division& division, const auto& each) {
  std::set<std::int32_t> unowned(division.test.begin(), division.test.end());
  for (int client = 0; const auto& splits : division.clients) {
    for (std::size_t split = 0; split < kSplits.size(); ++split)
      each(client, kSplits.at(split), splits.at(split));
    for (const std::int32_t sample : splits[2]) unowned.erase(sample);
    ++client;
  }
  if (!unowned.empty()) each(kServer, kSplits[2], SampleIndices(unowned.begin(), unowned.end()));
  if (!division.external.empty()) each(kServer, kExternal, division.external);
}

void write_divisions(const Design& design, const Settings& settings, Record& record) {
  const DatasetIndex& dataset = design.plan.dataset;
  std::set<std::pair<Choice, int>> written;
  for (const RunPlace& place : design.places) {
    const Choice& condition = design.points[place.point].condition;
    if (!written.emplace(condition, place.repeat).second) continue;
    const Division& division = design.divisions[place.division];
    const int with_zeros = clients_with_zero_counts(
        settings, design.divisions.size(), division.clients.size(), dataset.classes.size());
    for_each_part(division, [&](int client, std::string_view split, const SampleIndices& samples) {
      std::vector<int> counts(dataset.classes.size());
      for (const std::int32_t sample : samples) ++counts[dataset.samples[sample].label];
      const std::string site = split == kExternal ? dataset.samples[samples.front()].source
                               : client == kServer || division.names.empty()
                                   ? ""
                                   : division.names[client];
      for (std::size_t label = 0; label < counts.size(); ++label) {
        if (counts[label] == 0 && client >= with_zeros) continue;
        record.results[std::string(kClientsTable)].append({{"condition", text_of(condition)},
                                                           {"repeat", place.repeat},
                                                           {"client", client},
                                                           {"site", site},
                                                           {"split", split},
                                                           {"label", label},
                                                           {"class", dataset.classes[label]},
                                                           {"n", counts[label]}});
      }
    });
  }
  Table& assignment = record.results["assignment"];
  for (std::size_t division = 0; division < design.divisions.size(); ++division) {
    for_each_part(design.divisions[division], [&](int client, std::string_view split,
                                                  const SampleIndices& samples) {
      for (const std::int32_t sample : samples)
        assignment.append(
            {{"division", division}, {"client", client}, {"split", split}, {"sample", sample}});
    });
  }
}

void write_samples(const Design& design, const RunContext& context) {
  const DatasetIndex& dataset = design.plan.dataset;
  Table& table = context.record.measurements["samples"];
  for (std::int32_t index = 0; index < std::ssize(dataset.samples); ++index) {
    const Sample& sample = dataset.samples[index];
    Row row = identify_image(dataset, index, context.settings.flag("record.names"));
    row.front().name = "sample";
    table.append(row +
                 Row{{"label", sample.label}, {"source", sample.source}, {"group", sample.group}});
  }
}

void write_preprocessing(const Design& design, Record& record) {
  const Cohort& columns = design.columns;
  for (std::size_t feature = 0; feature < columns.features.size(); ++feature) {
    const auto& [column, kind, level, other_levels] = columns.encoding[feature];
    record.results[kFeatures].append({{"feature", columns.features[feature]},
                                      {"column", column},
                                      {"kind", kind},
                                      {"level", level},
                                      {"other_levels", other_levels}});
  }
  for (int scaling = 0; const auto& by_feature : design.plan.table.scalings) {
    for (std::size_t feature = 0; feature < columns.features.size(); ++feature) {
      const auto [fill, mean, deviation] = by_feature[feature];
      record.results[kScaling].append({{"scaling", scaling},
                                       {"site", design.scaling_names[scaling]},
                                       {"feature", columns.features[feature]},
                                       {"fill", fill},
                                       {"mean", mean},
                                       {"deviation", deviation}});
    }
    ++scaling;
  }
}

/// The sentences on one run's division.
std::vector<std::string> division_notes(const Design& design, const RunPlace& place) {
  const DatasetIndex& dataset = design.plan.dataset;
  const Division& division = design.divisions[place.division];
  std::array<std::size_t, 2> sizes{};
  for (const auto& client : division.clients) {
    for (std::size_t split = 0; split < sizes.size(); ++split)
      sizes.at(split) += client.at(split).size();
  }
  const auto has = [&](Split split) {
    return std::ranges::count(dataset.samples, split, &Sample::split) > 0;
  };
  std::vector<std::string> notes{
      fmt::format("Of {} {}, {} are for training at {}, {} for validation{} and {} for testing{}.",
                  dataset.samples.size(), dataset.noun(), sizes[0],
                  counted(static_cast<double>(division.clients.size()),
                          division.names.empty() ? "client" : "site"),
                  sizes[1], has_validation_split(dataset) ? " (the data's own split)" : "",
                  division.test.size(), has(Split::test) ? " (the data's own split)" : "")};
  if (has(Split::val) && !has_validation_split(dataset))
    notes.emplace_back(
        "The data's val split is too small to choose by, so it joins the training data.");
  if (!division.external.empty()) {
    notes.push_back(fmt::format("The site {} is held out, with {} {}.",
                                dataset.samples[division.external.front()].source,
                                division.external.size(), dataset.noun()));
  }
  notes.insert(notes.end(), division.notes.begin(), division.notes.end());
  const Settings& settings = design.points[place.point].settings;
  if (settings.text("data.scaling") == "site") {
    notes.push_back(fmt::format(
        "Each client scales by its own training rows, and a held-out site by all of its own. The "
        "pooled scaling is for central{}.",
        settings.text("data.test_scaling") == "pooled" ? ", and for the whole test set" : ""));
  }
  return notes;
}

std::string recipe_note(const Design& design, const MethodRun& run) {
  const Model& model = design.models[run.network];
  const ModelVariant& variant = model.spec.variant;
  const std::string input = design.is_table()
                                ? counted(variant.features, "input")
                                : fmt::format("{} pixels in {}{}", model.spec.input_size,
                                              variant.channels == 1 ? "grey" : "colour",
                                              variant.small_stem ? ", with the small stem" : "");
  return fmt::format(
      "The model is {} on {}: {} weights, from {}.", model.spec.architecture, input,
      count_text(static_cast<double>(design.plan.networks[run.network].graph.parameter_count())),
      start_text(model.spec, model.checkpoint));
}

std::vector<std::string> notes_of_run(const Design& design, std::size_t index) {
  const MethodRun& run = design.plan.runs[index];
  const Settings& settings = design.points[design.places[index].point].settings;
  const auto is_settled = [&](const char* key) {
    return settings.entries().at(key).origin == "auto";
  };
  std::vector<std::string> notes = division_notes(design, design.places[index]);
  notes.push_back(recipe_note(design, run));
  if (is_settled("train.epochs") && run.protocol.steps == 0) {
    notes.push_back(fmt::format("A round is {} at a batch of {}.",
                                counted(run.protocol.epochs, "local epoch"),
                                settings.integer("train.batch")));
  }
  if (is_settled("train.learning_rate") && run.protocol.sgd_rate == 0) {
    notes.push_back(fmt::format("The rate of {} is {:g}.", settings.text("train.optimiser"),
                                settings.real("train.learning_rate")));
  }
  std::ranges::move(describe_recipe(settings), std::back_inserter(notes));
  Protocol protocol = run.protocol;
  if (design.places[index].tuned.contains(protocol.method + ".learning_rate")) {
    protocol.sgd_rate = 0;
    notes.push_back(
        fmt::format("The clients of {} take plain SGD, which its rule is for.", protocol.method));
  }
  std::ranges::move(protocol_notes({&protocol, 1}), std::back_inserter(notes));
  return notes;
}

}  // namespace

void state_privacy(const Design& design, Record& record) {
  record.results.erase("privacy");
  const auto kind_of = [](const Protocol& protocol) {
    return std::pair(protocol.privacy, protocol.sample_privacy);
  };
  const bool by_sample = std::ranges::any_of(
      design.plan.runs, [](const MethodRun& run) { return run.protocol.has_private_steps(); });
  const std::vector<std::int64_t> sizes =
      by_sample ? client_sizes(design.plan) : std::vector<std::int64_t>();
  std::vector<std::vector<Protocol>> alike;
  for (const MethodRun& run : design.plan.runs) {
    auto group = std::ranges::find(alike, kind_of(run.protocol),
                                   [&](const auto& some) { return kind_of(some.front()); });
    (group == alike.end() ? alike.emplace_back() : *group).push_back(run.protocol);
  }
  for (const std::vector<Protocol>& protocols : alike) {
    fedbench::state_privacy(record, protocols,
                            "the baselines, a table's scaling, the scores, the choice of rounds "
                            "and settings by them, or several runs taken together",
                            sizes);
  }
}

void describe_study(const Design& design, const RunContext& context) {
  if (context.world.rank() != 0) return;
  Record& record = context.record;
  write_samples(design, context);
  write_divisions(design, context.settings, record);
  write_preprocessing(design, record);
  // A sentence that holds only under some conditions names them.
  std::vector<std::string> sentences;
  std::map<std::string, std::set<std::string>> conditions_of;
  std::set<std::string> conditions;
  for (std::size_t index = 0; index < design.places.size(); ++index) {
    if (design.places[index].repeat > 0) continue;
    const std::string condition = text_of(design.points[design.places[index].point].condition);
    conditions.insert(condition);
    for (const std::string& sentence : notes_of_run(design, index)) {
      if (!conditions_of.contains(sentence)) sentences.push_back(sentence);
      conditions_of[sentence].insert(condition);
    }
  }
  for (std::string& sentence : sentences) {
    if (conditions_of[sentence] != conditions)
      sentence = fmt::format("({}) {}", fmt::join(conditions_of[sentence], "; "), sentence);
  }
  std::ranges::move(sweep_notes(context.settings, design.points), std::back_inserter(sentences));
  for (const std::string& sentence : sentences) {
    context.note(sentence);
    record.measurements[kSetup].append({{"sentence", sentence}});
  }
  state_privacy(design, record);
  context.progress.say(counted(static_cast<double>(design.places.size()), "run") + " to train");
}

}  // namespace fedbench::experiment
