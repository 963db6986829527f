#include "datasets/advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "core/text.hpp"

namespace fedbench {
namespace {

/// Whether `text` needs no quotes to be read as that same text in `--set KEY=text`.
bool is_plain_word(std::string_view text) {
  if (text.empty() || is_one_of(text, {"inf", "nan"})) return false;
  if (text.size() < 10 && parse_number(text)) {
    return text == std::to_string(static_cast<long>(std::clamp(*parse_number(text), -1e9, 1e9)));
  }
  return std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

/// A TOML string that may stand between a shell's single quotes.
std::string toml_in_shell(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char letter : text) {
    if (letter < 0x20 || letter == 0x7F || letter == '"' || letter == '\\' || letter == '\'') {
      result += fmt::format("\\u{:04X}", letter);
    } else {
      result += static_cast<char>(letter);
    }
  }
  return result + '"';
}

}  // namespace

std::string set_option(std::string_view key, std::string_view value) {
  if (is_plain_word(value)) return fmt::format("--set {}={}", key, value);
  return fmt::format("--set '{}={}'", key, toml_in_shell(value));
}

std::string set_list_option(std::string_view key, std::span<const std::string> values) {
  if (std::ranges::all_of(values, is_plain_word)) {
    return fmt::format("--set {}={}", key, fmt::join(values, ","));
  }
  std::vector<std::string> strings(values.size());
  std::ranges::transform(values, strings.begin(), toml_in_shell);
  return fmt::format("--set '{}=[{}]'", key, fmt::join(strings, ","));
}

std::string first_few(std::span<const std::string> items, std::size_t most,
                      std::string_view separator) {
  std::string shown =
      fmt::to_string(fmt::join(items.first(std::min(items.size(), most)), separator));
  if (items.size() <= most) return shown;
  return fmt::format("{}{}{}{} more", shown, separator, separator == " or " ? "" : "and ",
                     items.size() - most);
}

std::string excerpt(std::string_view text) { return fmt::format("\"{:.60}\"", text); }

}  // namespace fedbench
