// A group is a patient's samples, or identical ones. Splits and partitions move groups whole.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "kernels/random.hpp"

namespace fedbench {

using SampleGroups = std::vector<SampleIndices>;

/// Sets each Sample::group: samples that share a patient, one of `second_ids` or their `content`
/// get the index of the first of them. Sample::patient becomes its key from patient_keys. Throws
/// InputError if a patient is on both sides of the data's own test split, unless that is allowed.
/// `what` names the samples in the notes, such as "images".
void group_samples(std::vector<Sample>& samples, std::span<const std::string> content,
                   std::string_view what, const ReadingOptions& options, ReadingNotes& notes,
                   std::vector<std::string> second_ids = {});

/// The groups with samples in more than one of `shares`. No client may hold one of them out.
std::set<std::int32_t> shared_groups(const DatasetIndex& dataset,
                                     std::span<const SampleIndices> shares);

/// The groups among `indices`, in a random order that does not depend on the order of `indices`.
SampleGroups shuffled_groups(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                             RandomKey key);

/// As shuffled_groups, with a list for each label. A mixed group has its first sample's label.
std::vector<SampleGroups> groups_by_class(const DatasetIndex& dataset,
                                          std::span<const std::int32_t> indices, RandomKey key);

/// All the samples of the groups, in ascending order.
SampleIndices samples_of(const SampleGroups& groups);

}  // namespace fedbench
