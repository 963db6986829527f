// The units that splits and partitions move: a patient's samples, and identical ones.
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
/// have the index of the first of them. Sample::patient becomes its key, as patient_keys gives it.
/// Throws InputError if a patient is on both sides of the data's own test split, unless that is
/// allowed. `what` the samples are, such as "images", is for the notes.
void group_samples(std::vector<Sample>& samples, std::span<const std::string> content,
                   std::string_view what, const ReadingOptions& options, ReadingNotes& notes,
                   std::vector<std::string> second_ids = {});

/// The groups that more than one of `shares` has a part of. No client may hold one of them out.
std::set<std::int32_t> shared_groups(const DatasetIndex& dataset,
                                     std::span<const SampleIndices> shares);

/// The groups among `indices`, in a random order that does not depend on the order of `indices`.
SampleGroups shuffled_groups(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                             RandomKey key);

/// The same, by label. A group of mixed labels goes by its first sample.
std::vector<SampleGroups> groups_by_class(const DatasetIndex& dataset,
                                          std::span<const std::int32_t> indices, RandomKey key);

/// All their samples, in ascending order.
SampleIndices samples_of(const SampleGroups& groups);

}  // namespace fedbench
