#include "suites/strategies/study_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <utility>

#include "core/error.hpp"
#include "datasets/partition/groups.hpp"
#include "mpi/message.hpp"
#include "suites/partition_settings.hpp"
#include "suites/scale.hpp"

namespace fedbench::strategies {
namespace {

std::span<const std::int32_t> part_of(std::span<const std::int32_t> all, std::size_t part,
                                      std::size_t parts) {
  const std::size_t first = all.size() * part / parts;
  return all.subspan(first, all.size() * (part + 1) / parts - first);
}

std::vector<double> estimate_on_all_ranks(const DatasetIndex& dataset, const SampleIndices& samples,
                                          const RunContext& context) {
  const World& world = context.world;
  std::vector<double> mine;
  world.together([&] {
    const auto own = part_of(samples, world.rank(), world.size());
    std::vector<std::future<std::vector<double>>> parts(context.layout.threads);
    for (std::size_t part = 0; part < parts.size(); ++part) {
      parts[part] = std::async(std::launch::async, estimate_qualities, std::cref(dataset),
                               part_of(own, part, parts.size()));
    }
    for (auto& part : parts) std::ranges::copy(part.get(), std::back_inserter(mine));
  });
  std::vector<double> scores;
  for (const auto& part : gather(world, mine)) std::ranges::copy(part, std::back_inserter(scores));
  return scores;
}

/// The clients' images, not yet split, and the outsiders'.
struct Shares {
  std::vector<SampleIndices> clients;
  SampleIndices external_test;
};

int client_count(const DataOptions& options) {
  if (!options.partition)
    return static_cast<int>(options.recipes.front().distributor.clients.size());
  return options.partition->clients;
}

Shares share_by_partition(const DatasetIndex& dataset, const DataOptions& options, RandomKey key) {
  PartitionOptions division = *options.partition;
  division.min_samples =
      1 + (options.validation_fraction > 0 ? 1 : 0) + (options.test_fraction > 0 ? 1 : 0);
  const Holdout sides = split_off_test(dataset, options.outsider_fraction, key);
  const SampleIndices used = cap_samples(dataset, sides.kept, options.max_train, key);
  try {
    return {partition(dataset, used, division, key),
            cap_samples(dataset, sides.held_out, options.max_outsiders, key)};
  } catch (const InputError& error) {
    if (used.size() == sides.kept.size()) throw;
    throw InputError("{}\ndata.max_train keeps {} of {} images; 0 would keep them all.",
                     error.what(), used.size(), sides.kept.size());
  }
}

Shares share_by_distributor(const DatasetIndex& dataset, std::span<const ImageQuality> qualities,
                            const DataOptions& options, Recipe recipe, RandomKey key) try {
  auto bases = bases_of(dataset, options);
  for (std::size_t client = 0; client < bases.size(); ++client) {
    recipe.distributor.clients[client].base = std::move(bases[client]);
  }
  Holdout sides;
  for (std::int32_t index = 0; index < std::ssize(dataset.samples); ++index) {
    (dataset.samples[index].split == Split::test ? sides.held_out : sides.kept).push_back(index);
  }
  Distribution given = distribute(dataset, sides.kept, qualities, recipe.distributor, key);
  const SampleIndices& rest = sides.held_out.empty() ? given.pool : sides.held_out;
  for (int label = 0; label < std::ssize(dataset.classes); ++label) {
    if (std::ranges::any_of(rest, [&](int at) { return dataset.samples[at].label == label; })) {
      continue;
    }
    throw InputError(
        "the external test set needs at least 1 image of \"{}\", and {}", dataset.classes[label],
        sides.held_out.empty() ? "the pool has none left" : "the data's test split has none");
  }
  return {std::move(given.clients),
          balanced_draw(dataset, rest, options.max_outsiders, key.with("outsiders"))};
} catch (const InputError& error) {
  throw InputError(
      "distribution {}: {}\nChange distributor.size or the other distributor.* settings, or use "
      "--set partition=iid, which has no targets.",
      recipe.name, error.what());
}

ClientImages split_client(const DatasetIndex& dataset, const SampleIndices& images,
                          const std::set<std::int32_t>& shared, const DataOptions& options,
                          RandomKey key) {
  Holdout test = hold_out(dataset, images, options.test_fraction, key.with("test"), shared);
  Holdout val =
      hold_out(dataset, test.kept, options.validation_fraction / (1 - options.test_fraction),
               key.with("val"), shared);
  return {std::move(val.kept), std::move(val.held_out), std::move(test.held_out)};
}

}  // namespace

RandomKey repeat_key(const RunContext& context, int repeat) {
  return {context.settings.seed() + repeat};
}

void settle_partition(DataOptions& options, const DatasetIndex& dataset,
                      const RunContext& context) {
  const Settings& settings = context.settings;
  const std::string kind = settings.text("partition");
  if (kind == "distributor") return;
  options.partition =
      read_partition(context, settings, kind, dataset, read_scaled(settings, "clients"));
}

std::vector<std::vector<std::string>> bases_of(const DatasetIndex& dataset,
                                               const DataOptions& options) {
  if (!options.named_bases) return default_bases(dataset, client_count(options));
  std::vector<std::vector<std::string>> bases;
  for (const ClientTarget& target : options.recipes.front().distributor.clients) {
    bases.push_back(target.base);
  }
  return bases;
}

std::vector<ImageQuality> grade_images(const DatasetIndex& dataset, const DataOptions& options,
                                       const RunContext& context) {
  std::vector<ImageQuality> qualities = options.trust_manifest
                                            ? stated_qualities(dataset)
                                            : std::vector<ImageQuality>(dataset.samples.size());
  SampleIndices unstated;
  for (std::int32_t index = 0; index < std::ssize(qualities); ++index) {
    if (qualities[index].origin == QualityOrigin::estimator) unstated.push_back(index);
  }
  if (!unstated.empty()) {
    context.progress.say(fmt::format("estimating the quality of {} images", unstated.size()));
  }
  const std::vector<double> scores = estimate_on_all_ranks(dataset, unstated, context);
  for (std::size_t at = 0; at < scores.size(); ++at) qualities[unstated[at]].score = scores[at];
  grade_scores(qualities, options.graded_mix);
  return qualities;
}

std::vector<Division> divide_images(const DatasetIndex& dataset,
                                    std::span<const ImageQuality> qualities, const Options& options,
                                    const RunContext& context) {
  const DataOptions& data = options.data;
  check_size(options, client_count(data));
  if (data.max_outsiders > 0 && data.max_outsiders < std::ssize(dataset.classes)) {
    context.settings.refuse(
        "data.max_outsiders",
        fmt::format("must be 0, or at least {}: one of each class", dataset.classes.size()));
  }
  std::vector<Division> divisions;
  for (int repeat = 0; repeat < options.repeats; ++repeat) {
    const RandomKey key = repeat_key(context, repeat).with("divide");
    for (const Recipe& recipe : data.recipes) {
      Shares shares = data.partition ? share_by_partition(dataset, data, key)
                                     : share_by_distributor(dataset, qualities, data, recipe, key);
      Division division{recipe.name, repeat, {}, std::move(shares.external_test)};
      const std::set<std::int32_t> shared = shared_groups(dataset, shares.clients);
      for (const SampleIndices& images : shares.clients) {
        const RandomKey own = key.with("split").with(std::ssize(division.clients));
        division.clients.push_back(split_client(dataset, images, shared, data, own));
      }
      divisions.push_back(std::move(division));
    }
  }
  return divisions;
}

}  // namespace fedbench::strategies
