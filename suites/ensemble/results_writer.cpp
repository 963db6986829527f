#include "suites/ensemble/results_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "suites/ensemble/tables.hpp"
#include "suites/imaging/image_data.hpp"

namespace fedbench::ensemble {

void ResultsWriter::write_hospitals() {
  const DatasetIndex& dataset = plan_.dataset;
  for (const Site& site : sites_.hospitals) {
    const auto write_split = [&](std::string_view split, const Shards& shards) {
      std::vector<int> counts(dataset.classes.size());
      for (const int sample : scores_.samples(shards)) ++counts[dataset.samples[sample].label];
      for (std::size_t label = 0; label < counts.size(); ++label) {
        table(kClients).append({{"client", site.client},
                                {"split", split},
                                {"label", label},
                                {"class", dataset.classes[label]},
                                {"n", counts[label]}});
      }
    };
    write_split("train", site.train);
    if (site.holds_out()) write_split("val", site.selection);
    write_split("test", site.test);
  }
}

void ResultsWriter::write_patients() {
  const std::vector<Sample>& samples = plan_.dataset.samples;
  if (std::ranges::all_of(samples, &std::string::empty, &Sample::patient)) return;
  SampleIndices tested = scores_.samples(sites_.all.test);
  std::ranges::sort(tested);
  for (const std::int32_t image : tested) {
    record_.measurements[std::string(kTestGroups)].append(
        {{"image", image}, {"group", samples[image].group}});
  }
}

void ResultsWriter::write_architectures(std::span<const std::filesystem::path> checkpoints) {
  for (std::size_t index = 0; index < checkpoints.size(); ++index) {
    const FederatedModel& model = plan_.models[index];
    const std::string file = checkpoints[index].filename();
    table(kArchitectures)
        .append({{"model", model.spec.architecture},
                 {"input_size", model.graph.input_size()},
                 {"parameters", model.graph.parameter_count()},
                 {"start", file.empty() ? "scratch" : file}});
  }
}

Metrics ResultsWriter::write_row(std::string_view name, const Entry& entry,
                                 std::string_view split) {
  const Site& site = entry.site;
  Metrics metrics = scores_.metrics(entry.ensemble, split == "test" ? site.test : site.selection);
  const Row axes{{"method", entry.method}, {"model", entry.model},
                 {"round", entry.round},   {"client", site.client},
                 {"split", split},         {"members", entry.ensemble.size()},
                 {"epochs", entry.epochs}};
  table(name).append(axes + metric_columns(metrics, entry.health) + entry.clock);
  return metrics;
}

Metrics ResultsWriter::write_test(const Entry& entry) { return write_row(kRounds, entry, "test"); }

Candidate ResultsWriter::write_candidate(const Entry& entry) {
  const Metrics metrics = write_row(kRounds, entry, entry.site.holds_out() ? "val" : "test");
  if (entry.site.holds_out()) write_test(entry);
  return {entry.model, entry.ensemble, metrics.accuracy, metrics.loss, entry.round};
}

void ResultsWriter::write_final(const Entry& entry) {
  write_row(kFinal, entry, "test");
  if (entry.site.client != kServer) return;
  const std::size_t classes = plan_.dataset.classes.size();
  for (const Site& site : sites_.hospitals) {
    const std::vector<float> probabilities = scores_.probabilities(entry.ensemble, site.test);
    auto probability = probabilities.begin();
    for (const int image : scores_.samples(site.test)) {
      const Sample& sample = plan_.dataset.samples[image];
      Row row = Row{{"method", entry.method}, {"model", entry.model}} +
                identify_image(plan_.dataset, image, with_names_) +
                Row{{"client", site.client}, {"label", sample.label}};
      for (std::size_t label = 0; label < classes; ++label) {
        row.emplace_back(fmt::format("p{}", label), *probability++);
      }
      table(kPredictions).append(row);
    }
  }
}

void ResultsWriter::write_kept(int round, int client, const Kept& kept) {
  for (std::size_t slot = 0; slot < kept.size(); ++slot) {
    const Candidate& model = kept[slot];
    const Row place{{"round", round}, {"client", client}, {"slot", slot}};
    table(kKept).append(place + Row{{"model", model.name},
                                    {"members", model.ensemble.size()},
                                    {"changed", model.round == round},
                                    {"accuracy", model.accuracy},
                                    {"loss", model.loss}});
    if (model.round != round) continue;
    for (const auto& [member, weight] : model.ensemble) {
      table(kMembers).append(
          place + Row{{"model", architecture(member)}, {"member", member.id}, {"vote", weight}});
    }
  }
}

void ResultsWriter::write_final_models(const Ensemble& global, std::span<const std::string> files) {
  for (std::size_t index = 0; index < global.size(); ++index) {
    add_final_model(record_, {.method = std::string(kGlobalEnsemble),
                              .spec = plan_.models[global[index].member.model].spec,
                              .vote = global[index].weight,
                              .sha256 = files[index]});
  }
}

void ResultsWriter::write_jobs(int round, std::span<const TrainingJob> jobs,
                               std::span<const Trained> trained) {
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    const std::size_t images = scores_.samples(jobs[job].train).size() * trained[job].epochs;
    record_.measurements[std::string(kJobs)].append({{"round", round},
                                                     {"client", jobs[job].client},
                                                     {"model", architecture(jobs[job].start)},
                                                     {"rank", trained[job].rank},
                                                     {"images", images},
                                                     {"seconds", trained[job].seconds}});
  }
}

}  // namespace fedbench::ensemble
