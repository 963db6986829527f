// The choices that apply to any architecture.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fedbench {

/// The defaults give a CNN as timm has it.
struct ModelVariant {
  int channels = 3;  ///< Of an input image: 1 or 3.
  int features = 0;  ///< If above 0, the input is a table's row of so many values.
  int groups = 0;    ///< If above 0, each batch norm is a group norm of gcd(channels, groups).
  bool small_stem = false;  ///< A ResNet starts with one 3x3 convolution, and no pooling.
  std::string pixels;       ///< "unit", "centred" or "imagenet"; empty for the architecture's own.
  std::vector<int> hidden;  ///< The widths of `mlp`'s hidden layers.

  auto operator<=>(const ModelVariant&) const = default;
};

/// Such as "channels=1 groups=8 stem=small". It is stored in records, and is empty for the
/// defaults.
std::string to_text(const ModelVariant& variant);
/// Throws InputError for any text that to_text cannot give.
ModelVariant parse_variant(std::string_view text);

}  // namespace fedbench
