// The op cases that a selection leaves: of the table, of the models' layers, or of a typed shape.
#pragma once

#include <string>
#include <vector>

#include "kernels/verify/op_cases.hpp"
#include "models/compile/lowering.hpp"
#include "suites/micro/options.hpp"

namespace fedbench::micro {

/// A step's ops, whose pointers tell which operands are there and which are one, but lead nowhere.
/// `layers`, if given, has a name for each node.
std::vector<Step> steps_without_memory(const Graph& graph, const StepKind& kind,
                                       const std::string* layers = nullptr);

struct PlacedCase {
  std::string origin;  ///< "op", or "layer/MODEL/LAYER".
  OpCase op_case;
};

/// The table's cases of every tier, and then each op of each model's training and inference step.
/// Layers of one shape give cases of one name. If only the shape finds none, the op's benchmarks
/// are made in that shape. Throws InputError for an unknown op, model or layer, or if none is left.
std::vector<PlacedCase> select_cases(const Selection& selection, bool with_layers);

/// Throws InputError for any key but kernel.OP.
KernelChoice kernels_of(const Selection& selection);

}  // namespace fedbench::micro
