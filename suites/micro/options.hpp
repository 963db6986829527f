// What `verify` and `bench` are asked for.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fedbench::micro {

/// Which cases to run. An empty string does not narrow the selection.
struct Selection {
  std::string op;
  std::string shape;
  std::string model;
  std::string layer;
  int batch = 16;  ///< The batch size of the models' steps and layers.
  int size = 224;
  std::string precision = "all";
  std::vector<std::string> assignments;  ///< Each "kernel.OP=NAME".

  [[nodiscard]] bool narrows() const {
    return !op.empty() || !shape.empty() || !model.empty() || !layer.empty();
  }
};

struct BenchRequest {
  Selection selection;
  std::string device = "all";
  std::string against;
  int turns = 15;
  bool once = false;
  std::filesystem::path baseline;
  double tolerance = 0.1;
  std::vector<std::string> flags;  ///< Passed on to Google Benchmark.
};

}  // namespace fedbench::micro
