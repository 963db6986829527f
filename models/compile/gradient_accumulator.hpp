// Accumulates each value's gradient, as the nodes that read the value contribute to it.
#pragma once

#include <optional>
#include <vector>

#include "models/compile/lowering.hpp"

namespace fedbench {

/// The parts of a concatenation accumulate in slices of the whole's gradient. A sum passes one
/// gradient tensor to both of its terms; such a tensor is shared, and is never written again.
class GradientAccumulator {
 public:
  explicit GradientAccumulator(Lowering& program)
      : program_(program), entries_(program.graph.nodes.size()) {}

  /// The sum of the contributions so far.
  [[nodiscard]] std::optional<Tensor> of(Value value) const;
  [[nodiscard]] bool is_shared(Value value) const { return entry(value).shared; }

  struct Target {
    std::optional<Tensor> addend;
    Tensor result;
  };
  /// The next op must write result = its contribution + addend.
  Target target(Value value);
  /// Adds a contribution that is already computed. The first one needs no op.
  void give(Value value, const Tensor& contribution, bool shared);

 private:
  struct Entry {
    std::optional<Tensor> tensor;
    bool shared = false;
  };
  [[nodiscard]] const Entry& entry(Value value) const {
    return entries_[program_.places[value].whole];
  }

  Lowering& program_;
  std::vector<Entry> entries_;
};

}  // namespace fedbench
