// Grouped convolutions through oneDNN; other products only as the variant `onednn`.
#pragma once

#include <memory>
#include <string>

#include "kernels/ops.hpp"

namespace fedbench::cpu {

/// One stream's primitives, each built when its shape is first met, and their scratch memory.
class OneDnn {
 public:
  explicit OneDnn(int threads);
  ~OneDnn();

  void run(const op::Convolution& op);
  void run(const op::ConvolutionInputGradient& op);
  void run(const op::ConvolutionWeightGradient& op);
  void run(const op::MatrixProduct& op) const;

  static std::string version();
  static std::string instruction_set();

 private:
  class Plans;
  int threads_;
  std::unique_ptr<Plans> plans_;
};

}  // namespace fedbench::cpu
