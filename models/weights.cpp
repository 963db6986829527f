#include "models/weights.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "models/checkpoint.hpp"
#include "models/model_file.hpp"
#include "models/safetensors.hpp"

namespace fedbench {
namespace {

template <class T>
std::span<T> values_of(const Parameter& parameter, std::span<T> weights) {
  return weights.subspan(parameter.offset, parameter.count());
}

void fill_uniform(std::span<float> values, double bound, RandomKey key) {
  const auto scale = static_cast<float>(bound * 0x1p-31);
  for (std::size_t first = 0; first < values.size(); first += 4) {
    const RandomWords words = key.words(first / 4);
    const std::size_t count = std::min<std::size_t>(4, values.size() - first);
    for (std::size_t word = 0; word < count; ++word) {
      values[first + word] = static_cast<float>(static_cast<std::int32_t>(words[word])) * scale;
    }
  }
}

/// Initialises the parameter's part of `weights`, which must hold zeros.
void initialise(const Parameter& parameter, std::span<float> weights, RandomKey key) {
  if (parameter.starts_at_zero) return;
  const std::span<float> values = values_of(parameter, weights);
  if (parameter.start_bound > 0) {
    fill_uniform(values, parameter.start_bound, key.with(parameter.name));
  } else if (parameter.part == Part::gamma || parameter.part == Part::variance ||
             parameter.part == Part::scale) {
    std::ranges::fill(values, 1.0F);
  } else if (parameter.part == Part::kernel || parameter.part == Part::matrix) {
    const auto fan_in =
        static_cast<double>(values.size()) / static_cast<double>(parameter.shape[0]);
    // He's variance, 2 / fan_in, for filters; PyTorch's smaller default for dense layers.
    const double gain = parameter.part == Part::kernel ? 6 : 1;
    fill_uniform(values, std::sqrt(gain / fan_in), key.with(parameter.name));
  }
}

/// PyTorch's layout is a sequence of matrices [rows, columns], each of which we store transposed.
struct Transposition {
  std::size_t rows = 1;
  std::size_t columns = 1;
};

Transposition transposition_of(const Parameter& parameter) {
  if (parameter.storage == Storage::plain) return {};
  const auto& shape = parameter.shape;
  return {static_cast<std::size_t>(shape[parameter.storage == Storage::filter ? 1 : 0]),
          static_cast<std::size_t>(shape[2] * shape[3])};
}

void transpose(std::span<const float> from, std::size_t rows, std::size_t columns,
               std::span<float> to) {
  if (rows == 1 || columns == 1) {
    std::ranges::copy(from, to.begin());
    return;
  }
  for (std::size_t first = 0; first < from.size(); first += rows * columns) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column) {
        to[first + column * rows + row] = from[first + row * columns + column];
      }
    }
  }
}

/// A model file's tensors go by their exact names. Only a head that takes any classes can differ.
Pretrained read_by_name(const Graph& graph, const std::filesystem::path& path,
                        std::optional<RandomKey> head_key) {
  SafetensorsFile file(path);
  Pretrained result{std::vector<float>(graph.size)};
  for (const Parameter& parameter : graph.parameters) {
    const auto entry = file.entries().find(parameter.name);
    if (entry == file.entries().end() || entry->second.shape != parameter.file_shape) {
      if (!head_key || parameter.stage != graph.stages - 1)
        file.refuse(fmt::format("has no {:.80} that fits the model", parameter.name));
      initialise(parameter, result.weights, *head_key);
      result.fresh_head = true;
      continue;
    }
    const std::vector<float> values = file.read(parameter.name);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      file.refuse(fmt::format("{:.80} has a value that is not finite", parameter.name));
    const auto [rows, columns] = transposition_of(parameter);
    transpose(values, rows, columns, values_of(parameter, std::span(result.weights)));
  }
  return result;
}

/// Without a key for a fresh head, the file must have the head too.
Pretrained read_checkpoint(const Graph& graph, const std::filesystem::path& file,
                           std::optional<RandomKey> head_key) {
  if (!graph.layers.empty()) return read_by_name(graph, file, head_key);
  Checkpoint checkpoint(file, graph);
  Pretrained result{std::vector<float>(graph.size),
                    checkpoint.outputs() != graph.parameters.back().count()};
  if (result.fresh_head && !head_key) checkpoint.refuse_head();
  for (const Parameter& parameter : graph.parameters) {
    if (head_key && result.fresh_head && parameter.stage == graph.stages - 1) {
      initialise(parameter, result.weights, *head_key);
    } else {
      const auto [rows, columns] = transposition_of(parameter);
      transpose(checkpoint.read(parameter), rows, columns,
                values_of(parameter, std::span(result.weights)));
    }
  }
  return result;
}

}  // namespace

std::vector<float> initial_weights(const Graph& graph, RandomKey key) {
  std::vector<float> weights(graph.size);
  for (const Parameter& parameter : graph.parameters) initialise(parameter, weights, key);
  return weights;
}

std::string to_safetensors(const Graph& graph, std::span<const float> weights,
                           std::map<std::string, std::string> metadata) {
  if (std::ssize(weights) != graph.size) {
    throw std::invalid_argument(
        fmt::format("{} weights for a model of {}", weights.size(), graph.size));
  }
  std::vector<float> reordered(weights.size());
  std::vector<NamedTensor> tensors;
  for (const Parameter& parameter : graph.parameters) {
    const std::span<float> values = values_of(parameter, std::span(reordered));
    const auto [rows, columns] = transposition_of(parameter);
    transpose(values_of(parameter, weights), /*rows=*/columns, /*columns=*/rows, values);
    tensors.push_back(
        {parameter.name, graph.layers.empty() ? parameter.shape : parameter.file_shape, values});
  }
  if (!graph.layers.empty()) metadata[kGraphKey] = graph.layers;
  return write_safetensors(tensors, metadata);
}

std::vector<float> read_weights(const Graph& graph, const std::filesystem::path& file) {
  return read_checkpoint(graph, file, std::nullopt).weights;
}

Pretrained read_pretrained(const Graph& graph, const std::filesystem::path& file,
                           RandomKey head_key) {
  return read_checkpoint(graph, file, head_key);
}

int classes_in(const std::filesystem::path& file, const Graph& graph) {
  if (!graph.layers.empty()) return graph.classes();
  const Checkpoint checkpoint(file, graph);
  if (checkpoint.outputs() < 1 || !std::in_range<int>(checkpoint.outputs()))
    checkpoint.refuse_head();
  return static_cast<int>(checkpoint.outputs());
}

}  // namespace fedbench
