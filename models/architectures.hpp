// The graph engine's models, with timm's structure and tensor names where timm has them.
#pragma once

#include <string>
#include <string_view>

#include "core/registry.hpp"
#include "models/graph.hpp"
#include "models/model_variant.hpp"

namespace fedbench {

struct ModelSpec {
  std::string architecture;
  int classes = 2;
  int input_size = 224;  ///< Raised to the architecture's smallest input.
  double width = 1;      ///< Scales every channel count, rounded up to a multiple of 8.
  float dropout = 0;     ///< The rate of the dropout before the classifier.
  LossKind loss = LossKind::softmax;  ///< `binary` has two classes and one logit.
  ModelVariant variant;
  /// A model file's graph, which replaces the architecture's: see model_file.hpp. Else empty.
  std::string layers;

  auto operator<=>(const ModelSpec&) const = default;
};

class GraphBuilder;

inline constexpr Normalisation kImageNet{{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};
inline constexpr Normalisation kCentred{{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F}};

/// A model registers itself with a static Registry<Architecture>. See docs/extending.md.
struct Architecture {
  static constexpr std::string_view kKind = "model";

  std::string_view name;
  std::string_view timm_name;          ///< Empty if timm lacks the model.
  std::string_view classifier = "fc";  ///< The name of the last dense layer.
  int smallest_input = 32;
  int largest_input = 2048;
  Normalisation normalisation = kImageNet;
  /// Declares everything before the head, which is global pooling, dropout and a dense layer.
  Value (*features)(GraphBuilder& builder, double width);
  bool convolutional_classifier = false;  ///< timm stores its matrix as a 1x1 filter.
  bool has_small_stem = false;            ///< `features` obeys ModelVariant::small_stem.
  /// It has only dense layers, so it takes a table's rows as well as images. For two classes it has
  /// one logit.
  bool is_dense = false;

  /// What a checkpoint's file or folder is usually called.
  [[nodiscard]] std::string_view checkpoint_name() const {
    return timm_name.empty() ? name : timm_name;
  }
};

/// The spec's scaling of pixels.
Normalisation normalisation_of(const ModelSpec& spec);

/// The registered models that timm has too.
std::vector<Architecture> timm_architectures();

/// Finds a model by our name or timm's. Throws InputError, naming the choices, for any other.
const Architecture& find_architecture(std::string_view name);

/// Throws InputError for a setting outside its limits.
Graph build_model(const ModelSpec& spec);

/// TrainingOptions::first_trained_stage for "all", "head" or a number N: the head and the N stages
/// before it. Throws InputError for anything else.
int first_trained_stage(const Graph& graph, std::string_view trainable);

}  // namespace fedbench
