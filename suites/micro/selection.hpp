// Selects op cases: from the table op_cases(), from the models' layers, or from a given --shape.
#pragma once

#include <string>
#include <vector>

#include "kernels/verify/op_cases.hpp"
#include "models/architectures.hpp"
#include "models/compile/lowering.hpp"
#include "suites/micro/options.hpp"

namespace fedbench::micro {

/// A step's ops with dummy pointers, which show only which operands are present and which alias.
/// `layers`, if given, has a name for each node.
std::vector<Step> steps_without_memory(const Graph& graph, const StepKind& kind,
                                       const std::string* layers = nullptr);

/// A built-in model at the selection's size, or a model file.
ModelSpec model_of(const std::string& name, const Selection& selection);

struct PlacedCase {
  std::string origin;  ///< "op", or "layer/MODEL/LAYER".
  OpCase op_case;
};

/// The cases of op_cases(), and then each op of each model's training and inference step. Layers of
/// one shape give cases of one name. If --op and --shape match no benchmark case, one is made in
/// that shape. Throws InputError for an unknown op, model or layer, or if no case is left.
std::vector<PlacedCase> select_cases(const Selection& selection, bool with_layers);

/// Throws InputError for any key but kernel.OP.
KernelChoice kernels_of(const Selection& selection);

}  // namespace fedbench::micro
