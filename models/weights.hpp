// A model's flat weights: fresh, and to and from safetensors under timm's names and layouts.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/random.hpp"
#include "models/architectures.hpp"
#include "models/graph.hpp"

namespace fedbench {

/// Graph::size values to train from scratch.
std::vector<float> initial_weights(const Graph& graph, RandomKey key);

/// The bytes of a safetensors file that timm can load, or of a model file if the graph came from
/// one. Equal weights give equal bytes.
std::string to_safetensors(const Graph& graph, std::span<const float> weights,
                           std::map<std::string, std::string> metadata = {});

/// Every tensor of the graph must be there with its shape, and no other but those that timm
/// has and we drop; otherwise an InputError names it.
std::vector<float> read_weights(const Graph& graph, const std::filesystem::path& file);

struct Pretrained {
  std::vector<float> weights;
  bool fresh_head = false;
};

/// As read_weights, but a head that is missing or of another size is initialised from `head_key`.
Pretrained read_pretrained(const Graph& graph, const std::filesystem::path& file,
                           RandomKey head_key);

/// The architecture's checkpoint in `folder`, if it has one. Throws InputError if it has several.
std::optional<std::filesystem::path> find_checkpoint(const std::filesystem::path& folder,
                                                     const Architecture& architecture);

/// The number of outputs of a checkpoint's classifier: its classes, or 1 for LossKind::binary. The
/// graph's own number of classes does not matter.
int classes_in(const std::filesystem::path& file, const Graph& graph);

/// Throws InputError for a checkpoint whose name says that it expects another input normalisation.
void require_own_normalisation(const std::filesystem::path& file, const Architecture& architecture);

}  // namespace fedbench
