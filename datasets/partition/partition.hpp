// Divides samples between splits and among clients. Every result is in ascending order and is a
// pure function of the arguments. Only cap_samples and by_source may divide a Sample::group.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "datasets/dataset_index.hpp"
#include "kernels/random.hpp"

namespace fedbench {

struct Holdout {
  SampleIndices kept;
  SampleIndices held_out;
};

/// Holds out about `fraction` of each class of each source. With a fraction above 0, both sides get
/// some of every class that has two groups or more, and neither is empty if there are two in all.
/// The groups in `never` are all kept.
Holdout hold_out(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                 double fraction, RandomKey key, const std::set<std::int32_t>& never = {});

/// `held_out` is the data's own test split, and `kept` all the rest (train and val, pooled). Data
/// with no test split has `fraction` held out. Throws InputError if either side would be empty.
Holdout split_off_test(const DatasetIndex& dataset, double fraction, RandomKey key);

/// At most `limit` of the samples, in the same proportions of class, and with one of each class if
/// the limit allows. A limit of 0 keeps all.
SampleIndices cap_samples(const DatasetIndex& dataset, std::span<const std::int32_t> indices,
                          int limit, RandomKey key);

enum class PartitionKind : std::uint8_t { iid, dirichlet, by_source };

/// From "iid", "dirichlet" or "by_source". Throws InputError.
PartitionKind parse_partition_kind(std::string_view name);

struct PartitionOptions {
  PartitionKind kind = PartitionKind::iid;
  int clients = 1;     ///< With by_source, it must be the number of sources.
  double alpha = 0.5;  ///< Dirichlet's concentration, for each class: the lower, the more skewed.
  /// A client with fewer samples is topped up from the largest, or, with by_source or too little
  /// data, is an InputError. With 0, a client may be empty.
  int min_samples = 1;
  /// Dirichlet only: clients are topped up to min(wanted_samples, half the mean client size).
  int wanted_samples = 0;
};

/// Each client's samples. The clients' shares of each class depend on the options and the key
/// alone, so one key gives the training set and the test set the same skew.
std::vector<SampleIndices> partition(const DatasetIndex& dataset,
                                     std::span<const std::int32_t> indices,
                                     const PartitionOptions& options, RandomKey key);

}  // namespace fedbench
