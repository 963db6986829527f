#include "suites/ensemble/sites.hpp"

#include <utility>

#include "core/error.hpp"
#include "datasets/partition/groups.hpp"
#include "suites/imaging/image_data.hpp"

namespace fedbench::ensemble {
namespace {

/// Makes `samples` a shard of the plan, and adds it to the whole's list of that kind.
Shards add_shard(EnsemblePlan& plan, SampleIndices samples, Shards& whole) {
  whole.push_back(static_cast<int>(plan.shards.size()));
  plan.shards.push_back(std::move(samples));
  return {whole.back()};
}

}  // namespace

DatasetIndex load_dataset(const RunContext& context, const DataOptions& options) {
  if (context.data.empty()) {
    return phantom_dataset(options.synthetic_train, options.synthetic_test,
                           RandomKey{context.settings.seed()}.with("phantoms"));
  }
  return scan_for_all_ranks(context);
}

Sites divide_among_hospitals(EnsemblePlan& plan, const DataOptions& options, RandomKey key) {
  const DatasetIndex& dataset = plan.dataset;
  PartitionOptions division = options.partition;
  plan.clients = division.clients;

  const Holdout split = split_off_test(dataset, options.test_fraction, key.with("test"));
  const SampleIndices trained =
      cap_samples(dataset, split.kept, options.max_train, key.with("cap"));
  const SampleIndices tested =
      cap_samples(dataset, split.held_out, options.max_test, key.with("cap"));
  division.min_samples = options.select_on_test ? 1 : 2;
  const auto pools = partition(dataset, trained, division, key.with("partition"));
  division.min_samples = 1;
  // A capped draw depends on the images that it divides, and a file lists no given test split.
  const bool follows_pools = (division.kind == PartitionKind::dirichlet && division.capped) ||
                             (division.kind == PartitionKind::file &&
                              dataset.samples[tested.front()].split == Split::test);
  const auto tests = follows_pools ? divide_like(dataset, tested, pools, key.with("partition"))
                                   : partition(dataset, tested, division, key.with("partition"));

  const std::set<std::int32_t> shared = shared_groups(dataset, pools);
  Sites sites;
  for (int client = 0; client < plan.clients; ++client) {
    if (tests[client].empty()) {
      throw InputError("hospital {} is too small to get any of the {} test images", client,
                       tested.size());
    }
    Site site{.client = client};
    if (options.select_on_test) {
      site.train = add_shard(plan, pools[client], sites.all.train);
      site.selection = site.test = add_shard(plan, tests[client], sites.all.test);
      sites.all.selection = sites.all.test;
    } else {
      const Holdout own = hold_out(dataset, pools[client], options.validation_fraction,
                                   key.with("validation").with(client), shared);
      if (own.kept.empty() || own.held_out.empty()) {
        throw InputError(
            "hospital {} cannot hold out any of its {} images, which are all one patient's or "
            "identical: use fewer clients, or selection = \"test\"",
            client, pools[client].size());
      }
      site.train = add_shard(plan, own.kept, sites.all.train);
      site.selection = add_shard(plan, own.held_out, sites.all.selection);
      site.test = add_shard(plan, tests[client], sites.all.test);
    }
    sites.hospitals.push_back(site);
  }
  return sites;
}

}  // namespace fedbench::ensemble
