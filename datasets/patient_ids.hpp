// Decides which samples belong to one patient, where sites may use one id for different people.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "datasets/dataset_index.hpp"

namespace fedbench {

/// An id of digits alone loses its leading zeros, as a spreadsheet drops those of "000100".
std::string unpadded_id(std::string id);

/// For each sample, a key that only the samples of its patient have; empty where its id is. Throws
/// InputError if an id at two sites may be one person or two.
std::vector<std::string> patient_keys(std::span<const Sample> samples, std::vector<std::string> ids,
                                      const ReadingOptions& options, ReadingNotes& notes);

}  // namespace fedbench
