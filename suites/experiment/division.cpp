#include "suites/experiment/division.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "core/number_text.hpp"
#include "datasets/names.hpp"
#include "datasets/partition/groups.hpp"
#include "suites/partition_settings.hpp"

namespace fedbench::experiment {
namespace {

bool is_held_out(const Settings& settings, const std::string& site) {
  const std::string named = settings.text("data.holdout_site");
  return !named.empty() && canonical_value(site) == canonical_value(named);
}

/// Moves the samples that `belongs` accepts out of `samples`.
SampleIndices take_out(SampleIndices& samples, const auto& belongs) {
  SampleIndices taken;
  std::ranges::copy_if(samples, std::back_inserter(taken), belongs);
  std::erase_if(samples, belongs);
  return taken;
}

std::set<std::int32_t> groups_in(const DatasetIndex& dataset, const SampleIndices& samples) {
  std::set<std::int32_t> groups;
  for (const std::int32_t sample : samples) groups.insert(dataset.samples[sample].group);
  return groups;
}

/// Samples of a site that is not among `sites` are left out.
std::vector<SampleIndices> by_site(const DatasetIndex& dataset, const SampleIndices& samples,
                                   const std::vector<std::string>& sites) {
  std::vector<SampleIndices> parts(sites.size());
  for (const std::int32_t sample : samples) {
    const auto [site, end] = std::ranges::equal_range(sites, dataset.samples[sample].source);
    if (site != end) parts[site - sites.begin()].push_back(sample);
  }
  return parts;
}

void hold_out_site(const DatasetIndex& dataset, const Settings& settings, SampleIndices& rest,
                   Division& division) {
  if (settings.text("data.holdout_site").empty()) return;
  std::map<std::string, bool> sites;
  for (const Sample& sample : dataset.samples) sites[sample.source];
  for (auto& [site, is_named] : sites) is_named = is_held_out(settings, site);
  division.external = take_out(rest, [&](int at) { return sites.at(dataset.samples[at].source); });
  if (division.external.empty() || rest.empty()) {
    settings.refuse("data.holdout_site",
                    sites.size() < 2 ? "needs data with several sites: see data.site"
                                     : fmt::format("must be one of {}",
                                                   fmt::join(std::views::keys(sites), ", ")));
  }
  const std::set<std::int32_t> seen = groups_in(dataset, division.external);
  const SampleIndices shared =
      take_out(rest, [&](int at) { return seen.contains(dataset.samples[at].group); });
  if (shared.empty()) return;
  division.notes.push_back(
      fmt::format("Other sites' {} that share a patient or their content with the held-out site "
                  "are not used: {}.",
                  dataset.noun(), shared.size()));
}

}  // namespace

bool has_validation_split(const DatasetIndex& dataset) {
  const auto count = std::ranges::count(dataset.samples, Split::val, &Sample::split);
  return count >= 50 || 100 * count >= std::ssize(dataset.samples);
}

std::string division_settings(const Settings& settings) {
  std::string text;
  for (const char* key :
       {"clients", "partition", "dirichlet_alpha", "dirichlet_cap", "min_client_size",
        "labels_per_client", "partition_file", "validation_fraction", "test_fraction",
        "data.max_train", "data.holdout_site", "data.scaling", "data.test_scaling"}) {
    text += settings.texts(key).front() + '\n';
  }
  return text;
}

PartitionOptions partition_of(const RunContext& context, const Settings& settings,
                              const DatasetIndex& dataset) {
  std::vector<std::string> sites = dataset.sources();
  const bool has_sites = sites.size() > 1 && !sites.front().empty();
  std::string kind = settings.text("partition");
  if (kind == "auto") kind = has_sites ? "by_source" : "iid";
  if (kind != "by_source")
    return read_partition(context, settings, kind, dataset, settings.integer("clients"));
  if (!has_sites)
    settings.refuse("partition",
                    "needs several sites, and each sample's: see data.site and data.levels");
  std::erase_if(sites, [&](const std::string& site) { return is_held_out(settings, site); });
  return {.kind = PartitionKind::by_source,
          .clients = static_cast<int>(sites.size()),
          .client_names = sites};
}

Division divide(const DatasetIndex& dataset, const Settings& settings,
                const PartitionOptions& options, int repeat) {
  const RandomKey key = RandomKey{settings.seed() + repeat}.with("divide");
  Division division{.names = options.client_names};
  SampleIndices rest(dataset.samples.size());
  std::iota(rest.begin(), rest.end(), 0);
  hold_out_site(dataset, settings, rest, division);
  const auto in = [&](Split split) {
    return [&dataset, split](int at) { return dataset.samples[at].split == split; };
  };
  division.test = take_out(rest, in(Split::test));
  if (division.test.empty()) {
    Holdout sides = hold_out(dataset, rest, settings.real("test_fraction"),
                             RandomKey{settings.seed()}.with("test"));
    rest = std::move(sides.kept);
    division.test = std::move(sides.held_out);
  }
  const SampleIndices given_val =
      has_validation_split(dataset) ? take_out(rest, in(Split::val)) : SampleIndices();
  if (rest.empty() || division.test.empty()) {
    throw InputError("the {} divide into {} for training and {} for testing", dataset.noun(),
                     rest.size(), division.test.size());
  }
  const std::set<std::int32_t> trained = groups_in(dataset, rest);
  const auto leaked = std::ranges::count_if(
      given_val, [&](int at) { return trained.contains(dataset.samples[at].group); });
  if (leaked > 0) {
    division.notes.push_back(
        fmt::format("{} of the {} given validation {} share a patient or their content with "
                    "training, which flatters validation scores.",
                    leaked, given_val.size(), dataset.noun()));
  }
  rest = cap_samples(dataset, rest, settings.integer("data.max_train"), key);

  const bool of_sites = options.kind == PartitionKind::by_source;
  const std::vector<SampleIndices> shares =
      of_sites ? by_site(dataset, rest, division.names) : partition(dataset, rest, options, key);
  const auto like_shares = [&](const SampleIndices& samples) {
    return of_sites ? by_site(dataset, samples, division.names)
                    : divide_like(dataset, samples, shares, key.with("like"));
  };
  const std::vector<SampleIndices> val = like_shares(given_val);
  const std::vector<SampleIndices> test = like_shares(division.test);
  const std::set<std::int32_t> shared = shared_groups(dataset, shares);
  for (std::size_t client = 0; client < shares.size(); ++client) {
    Holdout own{shares[client], val[client]};
    if (given_val.empty()) {
      own = hold_out(dataset, shares[client], settings.real("validation_fraction"),
                     key.with("val").with(client), shared);
    }
    division.clients.push_back({std::move(own.kept), std::move(own.held_out), test[client]});
  }
  return division;
}

}  // namespace fedbench::experiment
