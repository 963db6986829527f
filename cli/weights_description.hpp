// What exported weights say about themselves, in their file's metadata.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/table_inputs.hpp"
#include "models/architectures.hpp"

namespace fedbench {

struct WeightsDescription {
  ModelSpec spec{.input_size = 0, .width = 0};  ///< Empty or 0 where the file does not say.
  std::vector<std::string> classes;
  std::string pixel_range;  ///< The text that pixel_range_of gives.
  TableInputs inputs;
};

/// The bytes of that file, with this as its metadata.
std::string described_weights(const std::filesystem::path& file, const WeightsDescription& about);
/// Throws InputError if the metadata is damaged, or has a normalisation that the model does not.
WeightsDescription description_of(const std::filesystem::path& file);

}  // namespace fedbench
