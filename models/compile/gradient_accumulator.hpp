// Where each value's gradient is gathered, as its readers contribute to it.
#pragma once

#include <optional>
#include <vector>

#include "models/compile/lowering.hpp"

namespace fedbench {

/// The parts of a concatenation gather theirs in slices of the whole's. A sum hands one tensor to
/// both of its terms; such a tensor is shared, and is never written again.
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
  /// Where the next op is to write its contribution plus the addend.
  Target target(Value value);
  /// Contributes a tensor that is already computed, with no op if it is the first.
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
