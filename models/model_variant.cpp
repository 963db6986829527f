#include "models/model_variant.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "core/error.hpp"
#include "core/text.hpp"

namespace fedbench {

std::string to_text(const ModelVariant& variant) {
  std::vector<std::string> parts;
  if (variant.channels != 3) parts.push_back(fmt::format("channels={}", variant.channels));
  if (variant.features > 0) parts.push_back(fmt::format("features={}", variant.features));
  if (variant.groups > 0) parts.push_back(fmt::format("groups={}", variant.groups));
  if (variant.small_stem) parts.emplace_back("stem=small");
  if (!variant.pixels.empty()) parts.push_back("pixels=" + variant.pixels);
  if (!variant.hidden.empty())
    parts.push_back(fmt::format("hidden={}", fmt::join(variant.hidden, ",")));
  return fmt::format("{}", fmt::join(parts, " "));
}

ModelVariant parse_variant(std::string_view text) {
  const auto whole = [](const std::string& digits) {
    int number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
  };
  ModelVariant variant;
  for (const std::string& part : split_at(text, ' ')) {
    const std::string value = part.substr(part.find('=') + 1);
    if (part.starts_with("channels=")) variant.channels = whole(value);
    if (part.starts_with("features=")) variant.features = whole(value);
    if (part.starts_with("groups=")) variant.groups = whole(value);
    if (part.starts_with("pixels=")) variant.pixels = value;
    variant.small_stem |= part == "stem=small";
    if (!part.starts_with("hidden=")) continue;
    for (const std::string& width : split_at(value, ',')) variant.hidden.push_back(whole(width));
  }
  if (to_text(variant) != text) throw InputError("the model's variant \"{:.80}\" is damaged", text);
  return variant;
}

}  // namespace fedbench
