// A partition that the user gives: a table with a column of samples and a column of clients.
#pragma once

#include <string_view>

#include "datasets/partition/partition.hpp"

namespace fedbench {

/// Options of the kind `file`, with the clients in the order of their numbers or names. Samples of
/// the test split, and those not listed, have kNoClient. Throws an InputError with the lines, but
/// no file name, for a sample that is unknown or listed twice, and for a patient at two clients.
PartitionOptions parse_partition_file(std::string_view text, const DatasetIndex& dataset,
                                      ReadingNotes& notes);

}  // namespace fedbench
