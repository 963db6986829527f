// A run's images: brought to every rank, checked, and named in the record.
#pragma once

#include <string_view>

#include "datasets/dataset_index.hpp"
#include "runtime/study.hpp"

namespace fedbench {

/// The result table that counts images. It has at least the columns client, split, label, class
/// (the label's name) and n, and its first rows go through the labels in order.
inline constexpr std::string_view kClientsTable = "clients";

/// The clients, from the first, whose rows in that table include those with n = 0. That is all of
/// them, unless they would have over record.zero_count_rows rows in `divisions` of the data.
int clients_with_zero_counts(const Settings& settings, std::size_t divisions, std::size_t clients,
                             std::size_t classes);
void declare_zero_counts(Schema& schema);

/// Rank 0 lists the context's data, all ranks share the decoding, and each gets the dataset index.
DatasetIndex scan_for_all_ranks(const RunContext& context);

/// Sets the record's `data`, `data_checksum` and `synthetic`, and notes how the data was read.
void name_data(const RunContext& context, const DatasetIndex& dataset);

/// The first of the record's notes: how large the study really is. `sizes` are the networks'
/// inputs.
void note_size(const RunContext& context, std::span<const int> sizes, std::size_t used,
               std::size_t images);

/// The columns that tell which image a row is of: its name, or else the SHA-256 of its file.
Row identify_image(const DatasetIndex& dataset, std::int32_t image, bool with_names);

}  // namespace fedbench
