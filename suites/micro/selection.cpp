#include "suites/micro/selection.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "core/nearest.hpp"
#include "kernels/variants.hpp"
#include "models/architectures.hpp"
#include "models/layer_names.hpp"
#include "models/model_file.hpp"
#include "runtime/common_settings.hpp"

namespace fedbench::micro {
namespace {

constexpr double kMaxTypedValues = 0x1p28;
/// The layer of a step that belongs to no node: the loss, the cursor and the optimiser.
constexpr const char* kNoLayer = "step";

/// Whether `layer` is `wanted` or inside that block: "layer1" contains "layer1.0.conv2".
bool is_within(std::string_view layer, const std::string& wanted) {
  return wanted.empty() || layer == wanted || layer.starts_with(wanted + ".");
}

void add_layers(std::vector<PlacedCase>& cases, std::string_view name, const Selection& selection) {
  const ModelSpec spec = model_of(std::string(name), selection);
  const std::string& model = spec.architecture;
  const Graph graph = build_model(spec);
  const std::vector<std::string> layers = layer_names(graph);
  const std::size_t before = cases.size();
  for (const bool training : {true, false}) {
    for (const Step& step :
         steps_without_memory(graph, {training, selection.batch}, layers.data())) {
      const char* layer = step.layer == nullptr ? kNoLayer : step.layer;
      if (!is_within(layer, selection.layer)) continue;
      cases.push_back({fmt::format("layer/{}/{}", model, layer), case_like(step.op)});
    }
  }
  if (cases.size() > before) return;
  const std::vector<std::string_view> names(layers.begin(), layers.end());
  throw InputError("{} has no layer \"{}\" with an op of its own{}", model, selection.layer,
                   suggestion(selection.layer, names));
}

/// Whether `shape` occurs in the case's name as whole words, which underscores separate.
bool has_shape(const OpCase& op_case, const std::string& shape) {
  const std::string words = fmt::format("_{}_", op_case.name.substr(op_case.name.find('/') + 1));
  return shape.empty() || words.find(fmt::format("_{}_", shape)) != std::string::npos;
}

/// The numbers in a shape given with --shape, or none unless each is within the limits.
std::vector<int> sizes_in(const std::string& shape) {
  constexpr std::size_t kInputSizes = 4;
  constexpr int kLargestOther = 1 << 14;
  constexpr std::size_t kFirstPadding = 8;
  std::vector<int> sizes;
  double values = 1;
  const char* end = shape.data() + shape.size();
  for (const char* next = shape.data(); next != end;) {
    int size = 0;
    next = std::from_chars(next, end, size).ptr;
    if (sizes.size() < kInputSizes) values *= size;
    if (size < (sizes.size() < kFirstPadding ? 1 : 0) || values > kMaxTypedValues ||
        (sizes.size() >= kInputSizes && size > kLargestOther))
      return {};
    sizes.push_back(size);
    if (next == end) break;
    // What stands before each number of NxHxWxC_to_F_KxK_strideS_padPxP.
    constexpr std::array<std::string_view, 9> kJoints{"x", "x",       "x",    "_to_", "_",
                                                      "x", "_stride", "_pad", "x"};
    if (sizes.size() > kJoints.size()) return {};
    const std::string_view joint = kJoints.at(sizes.size() - 1);
    const std::string_view rest(next, end);
    if (!rest.starts_with(joint) || rest == joint) return {};
    next += joint.size();
  }
  return sizes;
}

void add_typed(std::vector<PlacedCase>& cases, const Selection& selection) {
  const std::vector<int> sizes = sizes_in(selection.shape);
  for (const OpCase& op_case : op_cases()) {
    if (op_case.tier != Tier::benchmark || op_case.op() != selection.op || !op_case.resized)
      continue;
    if (std::optional<OpCase> made = op_case.resized(sizes)) cases.push_back({"op", *made});
  }
  if (!cases.empty()) return;
  throw InputError(
      "{} cannot take the shape \"{}\". A shape has at most 2^28 values, and is NxHxWxC for a "
      "feature map, NxHxWxC_to_F_KxK_strideS_padPxP or a start of it for a convolution, "
      "ROWSxCOLUMNSxDEPTH for a matrix product, or a multiple of 8 for a flat span",
      selection.op, selection.shape);
}

}  // namespace

std::vector<Step> steps_without_memory(const Graph& graph, const StepKind& kind,
                                       const std::string* layers) {
  alignas(256) static std::array<float, 1> nowhere;
  float* floats = nowhere.data();
  const Persistent memory{.weights = floats,
                          .gradients = floats,
                          .first_moment = floats,
                          .second_moment = floats,
                          .clock = reinterpret_cast<OptimiserClock*>(floats),
                          .layer_names = layers};
  const TrainingOptions options{.batch = kind.batch, .keep_gradients = false};
  Arena arena;
  lower(graph, options, kind, {}, arena);
  arena.plan();
  arena.rewind(reinterpret_cast<std::byte*>(floats));
  return lower(graph, options, kind, memory, arena);
}

ModelSpec model_of(const std::string& name, const Selection& selection) {
  if (name.find_first_of("./") == std::string::npos)
    return {.architecture = std::string(find_architecture(name).name),
            .input_size = selection.size};
  ModelSpec spec = read_model_file(name);
  if (spec.variant.features > 0)
    throw InputError("{} takes a table, and bench times only models of images", name);
  if (spec.input_size == 0) spec.input_size = selection.size;
  return spec;
}

std::vector<PlacedCase> select_cases(const Selection& selection, bool with_layers) {
  if (!selection.op.empty() && std::ranges::count(op_names(), selection.op) == 0) {
    throw InputError("unknown op \"{}\"{}\nThe ops are {}", selection.op,
                     suggestion(selection.op, op_names()), fmt::join(op_names(), ", "));
  }
  std::vector<PlacedCase> cases;
  if (!selection.model.empty()) {
    add_layers(cases, selection.model, selection);
  } else {
    for (const OpCase& op_case : op_cases()) cases.push_back({"op", op_case});
    for (const Architecture& model :
         with_layers ? timm_architectures() : std::vector<Architecture>())
      add_layers(cases, model.name, selection);
  }
  std::erase_if(cases, [&](const PlacedCase& each) {
    return !(selection.op.empty() || each.op_case.op() == selection.op) ||
           !has_shape(each.op_case, selection.shape);
  });
  if (!selection.op.empty() && !selection.shape.empty() && selection.model.empty()) {
    const auto is_timed = [](const PlacedCase& each) {
      return each.op_case.tier == Tier::benchmark;
    };
    if (std::ranges::none_of(cases, is_timed)) add_typed(cases, selection);
  }
  if (cases.empty()) {
    throw InputError(
        "no op matches the selection: `fedbench bench --benchmark_list_tests` names every op, "
        "layer and shape, and --op with --shape makes a new one");
  }
  return cases;
}

KernelChoice kernels_of(const Selection& selection) {
  return fedbench::kernels_of(selection.assignments);
}

}  // namespace fedbench::micro
