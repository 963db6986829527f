#include "cli/weights_description.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "models/model_file.hpp"
#include "models/safetensors.hpp"

namespace fedbench {
namespace {

std::map<std::string, std::string> pixel_scaling(const ModelSpec& spec) {
  if (spec.variant.features > 0) return {};
  const Normalisation own = normalisation_of(spec);
  return {{"mean", fmt::to_string(fmt::join(own.mean, " "))},
          {"std", fmt::to_string(fmt::join(own.deviation, " "))}};
}

}  // namespace

std::string described_weights(const std::filesystem::path& file, const WeightsDescription& about) {
  std::map<std::string, std::string> metadata = pixel_scaling(about.spec);
  metadata["format"] = "pt";  // Hugging Face's loaders demand it of a file with metadata.
  metadata["fedbench_model"] = about.spec.architecture;
  metadata["input_size"] = fmt::to_string(about.spec.input_size);
  metadata["width"] = fmt::to_string(about.spec.width);
  metadata["classes"] =
      nlohmann::json(about.classes).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  if (!about.spec.layers.empty()) metadata[kGraphKey] = about.spec.layers;
  if (!about.pixel_range.empty()) metadata["pixel_range"] = about.pixel_range;
  if (about.spec.variant != ModelVariant{}) metadata["variant"] = to_text(about.spec.variant);
  if (!about.inputs.features.empty()) metadata["inputs"] = about.inputs.json();

  SafetensorsFile stored(file);
  std::string bytes = safetensors_header(stored.entries(), metadata);
  const std::size_t start = bytes.size();
  for (const auto& [name, entry] : stored.entries()) {
    bytes.resize(std::max<std::size_t>(bytes.size(), start + entry.end));
    stored.read_bytes(entry, std::as_writable_bytes(std::span(bytes).subspan(
                                 start + entry.begin, entry.end - entry.begin)));
  }
  return bytes;
}

WeightsDescription description_of(const std::filesystem::path& file) {
  constexpr double kLargestNumber = 1e6;
  const SafetensorsFile stored(file);
  std::map<std::string, std::string> metadata = stored.metadata();
  WeightsDescription about;
  if (metadata.contains(kGraphKey)) about.spec = read_model_file(file);
  if (!metadata.contains("fedbench_model")) return about;
  const auto number = [&](const char* key) {
    const double value = parse_number(metadata[key]).value_or(0);
    if (value <= 0 || value > kLargestNumber) stored.refuse(fmt::format("its {} is damaged", key));
    return value;
  };
  about.spec.architecture = metadata["fedbench_model"];
  about.spec.input_size = static_cast<int>(number("input_size"));
  about.spec.width = number("width");
  about.spec.variant = parse_variant(metadata["variant"]);
  about.pixel_range = metadata["pixel_range"];
  for (const auto& [key, value] : pixel_scaling(about.spec)) {
    if (metadata[key] != value)
      stored.refuse(fmt::format("its {} is not the model's {}", key, value));
  }
  if (about.spec.variant.features > 0) about.inputs = TableInputs::parse(metadata["inputs"]);
  try {
    nlohmann::json::parse(metadata["classes"]).get_to(about.classes);
  } catch (const nlohmann::json::exception&) {
    stored.refuse("its list of classes is damaged");
  }
  return about;
}

}  // namespace fedbench
