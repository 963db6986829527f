// Divides samples between splits and among clients. Every result is in ascending order and is a
// pure function of the arguments. Only cap_samples, by_source and file may divide a Sample::group.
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

enum class PartitionKind : std::uint8_t { iid, dirichlet, by_source, labels, quantity, file };

/// From the enumerator's name. Throws InputError.
PartitionKind parse_partition_kind(std::string_view name);

inline constexpr std::int32_t kNoClient = -1;

struct PartitionOptions {
  PartitionKind kind = PartitionKind::iid;
  int clients = 1;     ///< With by_source, it must be the number of sources.
  double alpha = 0.5;  ///< Of dirichlet and quantity: the lower, the more skewed.
  /// A client with fewer samples is topped up from the largest. With by_source, labels, file or too
  /// little data, it is an InputError. With 0, a client may be empty.
  int min_samples = 1;
  /// Of dirichlet and quantity: clients are topped up to it, or to half the mean size if less.
  int wanted_samples = 0;
  /// Of dirichlet: a client that has the mean size gets nothing of the later classes.
  bool capped = false;
  int labels_per_client = 2;
  /// Of file: the client of each of the data set's samples, or kNoClient.
  std::vector<std::int32_t> client_of;
  std::vector<std::string> client_names;  ///< Of file and by_source; otherwise empty.
};

/// Each client's samples. Unless `capped`, the clients' shares of each class depend on the options
/// and the key alone, so one key gives the training set and the test set the same skew. Only `file`
/// leaves samples out: those of kNoClient.
std::vector<SampleIndices> partition(const DatasetIndex& dataset,
                                     std::span<const std::int32_t> indices,
                                     const PartitionOptions& options, RandomKey key);

/// Divides other samples, such as a test split, so that each class is shared as `clients` share it.
/// A class that no client has goes by their sizes. A client may get none.
std::vector<SampleIndices> divide_like(const DatasetIndex& dataset,
                                       std::span<const std::int32_t> indices,
                                       std::span<const SampleIndices> clients, RandomKey key);

}  // namespace fedbench
