// A model file: safetensors weights whose metadata also has the graph. See docs/model-files.md.
#pragma once

#include <filesystem>
#include <string>

#include "models/architectures.hpp"

namespace fedbench {

/// The metadata's key for the graph, which is JSON.
inline constexpr const char* kGraphKey = "fedbench_graph";

/// A safetensors file's graph, unchecked; empty if it has only weights.
std::string layers_in(const std::filesystem::path& file);

/// The model in a file. Its `input_size` is 0 if it takes any. Throws InputError, naming the file,
/// unless the graph is sound and the file has each of its tensors.
ModelSpec read_model_file(const std::filesystem::path& file);

/// The graph of ModelSpec::layers. Throws InputError if it is damaged, or does not fit the spec's
/// inputs or classes.
Graph build_layers(const ModelSpec& spec);

}  // namespace fedbench
