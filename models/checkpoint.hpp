// A safetensors file of weights, under timm's names, however the program that saved it named them.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "models/graph.hpp"
#include "models/safetensors.hpp"

namespace fedbench {

/// It accepts a wrapper's prefix, torchvision's names and a first convolution for grey images.
/// Every error is an InputError that names the file.
class Checkpoint {
 public:
  /// Refuses a file whose backbone lacks one of the graph's tensors, or has extra ones.
  Checkpoint(const std::filesystem::path& path, const Graph& graph);

  /// The outputs of the file's head, if that is one dense layer on the graph's features; else 0.
  [[nodiscard]] std::int64_t outputs() const;
  /// Throws an error that describes the file's head and the one that the model needs.
  [[noreturn]] void refuse_head() const;

  /// The parameter's values, in PyTorch's layout.
  std::vector<float> read(const Parameter& parameter);

 private:
  using Names = std::map<std::string, std::string>;

  [[nodiscard]] const std::vector<std::int64_t>& shape(const std::string& stored) const {
    return file_.entries().at(stored).shape;
  }
  [[nodiscard]] Names plain_names() const;
  [[nodiscard]] std::string common_prefix(const Names& names, const std::string& first) const;
  void take_body(Names& names, const std::string& prefix, bool torchvision);
  void take_head(const Names& names);

  SafetensorsFile file_;
  const Graph& graph_;
  Names stored_;                   ///< The file's name for each of the graph's tensors.
  std::vector<std::string> head_;  ///< The file's other tensors.
};

}  // namespace fedbench
