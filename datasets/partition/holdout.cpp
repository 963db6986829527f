// The stratified subsets of partition.hpp.

#include <algorithm>
#include <iterator>

#include "core/error.hpp"
#include "datasets/partition/groups.hpp"
#include "datasets/partition/partition.hpp"

namespace fedbench {
namespace {

struct HeldGroups {
  SampleGroups kept;
  SampleGroups held_out;

  /// Where two groups or more are all on one side, moves one across.
  void fill_both_sides() {
    SampleGroups& from = kept.empty() ? held_out : kept;
    SampleGroups& to = kept.empty() ? kept : held_out;
    if (!to.empty() || from.size() < 2) return;
    to.push_back(std::move(from.back()));
    from.pop_back();
  }
};

/// Walks the groups source by source, and holds out each that brings the count nearer its target.
HeldGroups hold_out_of_class(const DatasetIndex& dataset, SampleGroups groups, double fraction) {
  std::ranges::stable_sort(groups, {}, [&](const SampleIndices& group) -> const std::string& {
    return dataset.samples[group.front()].source;
  });
  HeldGroups sides;
  double owed = 0;
  for (SampleIndices& group : groups) {
    const auto size = static_cast<double>(group.size());
    owed += fraction * size;
    const bool held = groups.size() > 1 && owed >= size / 2;
    if (held) owed -= size;
    (held ? sides.held_out : sides.kept).push_back(std::move(group));
  }
  return sides;
}

}  // namespace

Holdout hold_out(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                 double fraction, RandomKey key, const std::set<std::int32_t>& never) {
  if (!(fraction >= 0 && fraction < 1)) {
    throw InputError("the share to hold out must be from 0 to below 1, not {}", fraction);
  }
  if (fraction == 0) return {samples_of({{indices.begin(), indices.end()}}), {}};
  SampleIndices pinned;
  SampleIndices free;
  for (const std::int32_t index : indices) {
    (never.contains(dataset.samples.at(index).group) ? pinned : free).push_back(index);
  }
  HeldGroups all;
  for (SampleGroups& groups : groups_by_class(dataset, free, key.with("holdout"))) {
    HeldGroups sides = hold_out_of_class(dataset, std::move(groups), fraction);
    sides.fill_both_sides();
    std::ranges::move(sides.kept, std::back_inserter(all.kept));
    std::ranges::move(sides.held_out, std::back_inserter(all.held_out));
  }
  all.fill_both_sides();
  all.kept.push_back(std::move(pinned));
  return {samples_of(all.kept), samples_of(all.held_out)};
}

Holdout split_off_test(const DatasetIndex& dataset, double fraction, RandomKey key) {
  Holdout sides;
  for (std::int32_t index = 0; index < std::ssize(dataset.samples); ++index) {
    (dataset.samples[index].split == Split::test ? sides.held_out : sides.kept).push_back(index);
  }
  if (sides.held_out.empty()) sides = hold_out(dataset, sides.kept, fraction, key.with("test"));
  if (sides.kept.empty() || sides.held_out.empty()) {
    throw InputError("{}: the {} divide into {} for training and {} for testing", dataset.location,
                     dataset.noun(), sides.kept.size(), sides.held_out.size());
  }
  return sides;
}

SampleIndices cap_samples(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                          int limit, RandomKey key) {
  if (limit < 0) throw InputError("a limit of {} {} is negative", limit, dataset.noun());
  SampleIndices all(indices.begin(), indices.end());
  std::ranges::sort(all);
  if (limit == 0 || limit >= std::ssize(all)) return all;

  SampleGroups classes(dataset.classes.size());
  for (const std::int32_t index : shuffled(all, key.with("cap"))) {
    classes.at(dataset.samples.at(index).label).push_back(index);
  }
  std::erase(classes, SampleIndices{});
  // The smallest class goes first, so that the larger ones pay for rounding it up to one sample.
  std::ranges::stable_sort(classes, {}, &SampleIndices::size);
  std::int64_t room = limit;
  std::int64_t unseen = std::ssize(all);
  std::int64_t classes_left = std::ssize(classes);
  for (SampleIndices& members : classes) {
    const std::int64_t size = std::ssize(members);
    const std::int64_t share = std::max<std::int64_t>((room * size + unseen / 2) / unseen, 1);
    members.resize(std::min(share, std::max<std::int64_t>(room - --classes_left, 0)));
    room -= std::ssize(members);
    unseen -= size;
  }
  return samples_of(classes);
}

}  // namespace fedbench
