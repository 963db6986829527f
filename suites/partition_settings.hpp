// The settings that say how samples are divided among clients. docs/data.md explains the kinds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "datasets/partition/partition.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// Declares `partition`, with the default `usual`, and the settings of its kinds. `more_kinds` are
/// the suite's own. The suite declares `clients`, which by_source and file do not use.
void declare_partition(Schema& schema, const std::string& usual,
                       std::vector<std::string> more_kinds = {});

/// Every rank calls it. by_source and file settle the number of clients, and their names. Rank 0
/// reads partition_file and mixes what it says into the record's data_checksum, so call this in the
/// study's constructor, after that is set. `settings` may be a variation of the context's.
PartitionOptions read_partition(const RunContext& context, const Settings& settings,
                                std::string_view kind, const DatasetIndex& dataset, int clients);

}  // namespace fedbench
