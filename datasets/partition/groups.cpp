#include "datasets/partition/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "datasets/advice.hpp"
#include "datasets/patient_ids.hpp"

namespace fedbench {
namespace {

/// For each sample, the index of the first with the same key. An empty key matches no other.
SampleIndices first_alike(std::span<const std::string> keys) {
  SampleIndices firsts(keys.size());
  std::unordered_map<std::string_view, std::int32_t> first_with;
  for (std::int32_t index = 0; index < std::ssize(keys); ++index) {
    firsts[index] =
        keys[index].empty() ? index : first_with.try_emplace(keys[index], index).first->second;
  }
  return firsts;
}

/// The test samples that share their key with a sample outside the test split.
SampleIndices on_both_sides(std::span<const Sample> samples, const SampleIndices& firsts) {
  std::vector<bool> trained(samples.size());
  for (std::size_t index = 0; index < samples.size(); ++index) {
    if (samples[index].split != Split::test) trained[firsts[index]] = true;
  }
  SampleIndices leaking;
  for (std::int32_t index = 0; index < std::ssize(samples); ++index) {
    if (samples[index].split == Split::test && trained[firsts[index]]) leaking.push_back(index);
  }
  return leaking;
}

/// Checks the patient ids, and returns for each sample the index of its patient's first sample.
SampleIndices check_patients(std::span<const Sample> samples, std::span<const std::string> keys,
                             const ReadingOptions& options, ReadingNotes& notes) {
  SampleIndices firsts = first_alike(keys);
  constexpr std::size_t kMaxNamed = 10;
  const std::string no_patients = set_option("data.patient", kNoColumn);
  if (samples.size() > 2 && std::ranges::count(firsts, 0) == std::ssize(samples)) {
    throw InputError("all the data is of one patient, {}. If that is no real id: {}",
                     excerpt(keys.front()), no_patients);
  }
  std::set<std::int32_t> divided;
  for (const std::int32_t index : on_both_sides(samples, firsts)) divided.insert(firsts[index]);
  if (divided.empty()) return firsts;
  if (options.allow_overlap) {
    notes.add(fmt::format(
        "Patients in both training and test: {} (data.allow_overlap). They flatter the scores.",
        divided.size()));
    return firsts;
  }
  std::vector<std::string> names;
  names.reserve(divided.size());
  for (const std::int32_t index : divided) names.push_back(excerpt(keys[index]));
  throw InputError(
      "the data's own split has patients in both training and test, which flatters the "
      "scores: {}.\n"
      "To split it by patient instead: {}\nTo accept it: --set data.allow_overlap=true",
      first_few(names, kMaxNamed), set_option("data.split", kNoColumn));
}

}  // namespace

void group_samples(std::vector<Sample>& samples, std::span<const std::string> content,
                   std::string_view what, const ReadingOptions& options, ReadingNotes& notes,
                   std::vector<std::string> second_ids) {
  std::vector<std::string> keys(samples.size());
  std::ranges::transform(samples, keys.begin(), &Sample::patient);
  keys = patient_keys(samples, std::move(keys), options, notes);
  for (std::size_t index = 0; index < keys.size(); ++index) samples[index].patient = keys[index];
  const SampleIndices same_patient = check_patients(samples, keys, options, notes);
  if (const auto unknown = std::ranges::count(keys, "");
      unknown > 0 && unknown < std::ssize(keys)) {
    notes.add(fmt::format("Each taken as a patient of its own, for want of an id: {} {}.", unknown,
                          what));
  }
  second_ids.resize(samples.size());
  const SampleIndices same_second = check_patients(
      samples, patient_keys(samples, std::move(second_ids), options, notes), options, notes);
  const SampleIndices same_content = first_alike(content);

  SampleIndices parent(samples.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](std::int32_t index) {
    while (parent[index] != index) index = parent[index] = parent[parent[index]];
    return index;
  };
  int copies = 0;
  int relabelled = 0;
  for (std::int32_t index = 0; index < std::ssize(samples); ++index) {
    for (const std::int32_t other :
         {same_patient[index], same_second[index], same_content[index]}) {
      const auto [low, high] = std::minmax({root(index), root(other)});
      parent[high] = low;
    }
    copies += same_content[index] != index ? 1 : 0;
    relabelled += samples[same_content[index]].label != samples[index].label ? 1 : 0;
  }
  for (std::int32_t index = 0; index < std::ssize(samples); ++index) {
    samples[index].group = root(index);
  }

  if (copies == 0) return;
  notes.add(fmt::format("Copies of other {}: {}{}. fedbench's own splits keep them together.", what,
                        copies,
                        relabelled > 0 ? fmt::format(", {} with another label", relabelled) : ""));
  if (const std::size_t leaking = on_both_sides(samples, same_content).size(); leaking > 0) {
    notes.add(
        fmt::format("Test {} that the data's own split also has for training: {}.", what, leaking));
  }
}

std::set<std::int32_t> shared_groups(const DatasetIndex& dataset,
                                     std::span<const SampleIndices> shares) {
  std::unordered_map<std::int32_t, const SampleIndices*> holder(dataset.samples.size());
  std::set<std::int32_t> shared;
  for (const SampleIndices& share : shares) {
    for (const std::int32_t index : share) {
      const std::int32_t group = dataset.samples[index].group;
      if (holder.try_emplace(group, &share).first->second != &share) shared.insert(group);
    }
  }
  return shared;
}

SampleGroups shuffled_groups(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                             RandomKey key) {
  std::vector<std::tuple<std::uint64_t, std::int32_t, std::int32_t>> in_random_order;
  in_random_order.reserve(indices.size());
  for (const std::int32_t index : indices) {
    const std::int32_t group = dataset.samples.at(index).group;
    in_random_order.emplace_back(key.with(group).value, group, index);
  }
  std::ranges::sort(in_random_order);
  SampleGroups groups;
  for (std::int32_t last = 0; const auto& [place, group, index] : in_random_order) {
    if (std::exchange(last, group) != group || groups.empty()) groups.emplace_back();
    groups.back().push_back(index);
  }
  return groups;
}

std::vector<SampleGroups> groups_by_class(const DatasetIndex& dataset,
                                          std::span<const std::int32_t> indices, RandomKey key) {
  std::vector<SampleGroups> classes(dataset.classes.size());
  for (SampleIndices& group : shuffled_groups(dataset, indices, key)) {
    classes.at(dataset.samples[group.front()].label).push_back(std::move(group));
  }
  return classes;
}

SampleIndices samples_of(const SampleGroups& groups) {
  SampleIndices samples;
  for (const SampleIndices& group : groups)
    samples.insert(samples.end(), group.begin(), group.end());
  std::ranges::sort(samples);
  return samples;
}

}  // namespace fedbench
