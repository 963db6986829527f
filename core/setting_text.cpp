#include "core/setting_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"

namespace fedbench {
namespace {

using Entry = Settings::Entry;
using Scalar = Settings::Scalar;

std::optional<Scalar> scalar_of(const toml::node& node) {
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* real = node.as_floating_point()) return real->get();
  if (const auto* text = node.as_string()) return text->get();
  return std::nullopt;
}

/// Nothing for what no setting holds: a date, a table, or a list of lists.
std::optional<Entry> entry_of(const toml::node& node, const std::string& origin) {
  Entry entry{.is_list = node.is_array(), .origin = origin};
  const std::size_t count = entry.is_list ? node.as_array()->size() : 1;
  for (std::size_t index = 0; index < count; ++index) {
    std::optional<Scalar> value = scalar_of(entry.is_list ? (*node.as_array())[index] : node);
    if (!value) return std::nullopt;
    entry.values.push_back(*std::move(value));
  }
  return entry;
}

void flatten(const toml::table& table, const std::string& prefix, const std::string& origin,
             Settings::Entries& entries) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (node.is_table()) {
      flatten(*node.as_table(), key + ".", origin, entries);
      continue;
    }
    const std::string place = fmt::format("{}, line {}", origin, node.source().begin.line);
    std::optional<Entry> entry = entry_of(node, place);
    if (!entry) {
      throw InputError("{} ({}) must be true, false, a number, text in quotes, or a list of these",
                       key, place);
    }
    if (!entries.emplace(key, *std::move(entry)).second) {
      throw InputError("{} ({}) is set twice", key, place);
    }
  }
}

std::optional<Entry> parse_value(std::string_view text, const std::string& origin) {
  try {
    const toml::table table = toml::parse(fmt::format("value = {}", text));
    return table.size() == 1 ? entry_of(*table.get("value"), origin) : std::nullopt;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

/// A TOML value, or one spelt as other languages do: True, .5 and 007.
Scalar parse_word(std::string_view word) {
  if (auto entry = parse_value(word, ""); entry && !entry->is_list) return entry->values.front();
  std::string text(word);
  if (strcasecmp(text.c_str(), "true") == 0) return true;
  if (strcasecmp(text.c_str(), "false") == 0) return false;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size()) return number;
  return text;
}

/// "a,b" or "[a, b]".
std::vector<Scalar> parse_words(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<Scalar> words;
  while (!trimmed(text).empty()) {
    const std::size_t length = std::min(text.find(','), text.size());
    words.push_back(parse_word(trimmed(text.substr(0, length))));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return words;
}

std::string in_quotes(const std::string& text) {
  std::string result = "\"";
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (character == '"' || character == '\\') result += '\\';
    result += code < 0x20 || code == 0x7F ? fmt::format("\\u{:04X}", code) : std::string{character};
  }
  return result + '"';
}

}  // namespace

Settings::Entries parse_toml(std::string_view toml, const std::string& origin) {
  Settings::Entries entries;
  try {
    flatten(toml::parse(toml), "", origin, entries);
  } catch (const toml::parse_error& error) {
    throw InputError(
        "{}, line {}, column {}: {}\nA config file is TOML in UTF-8: lines of key = value, with "
        "text in straight quotes, decimal points, and comments after #",
        origin, error.source().begin.line, error.source().begin.column, error.description());
  }
  return entries;
}

Entry parse_typed_value(std::string_view typed, const Entry& declared, const std::string& origin) {
  const std::string text(trimmed(typed));
  if (!parse_value(in_quotes(text), origin)) {
    throw InputError("a value of {} is not UTF-8 text", origin);
  }
  const auto is_text = [](const Entry& entry) {
    return !entry.is_list && std::holds_alternative<std::string>(entry.values.front());
  };
  const std::optional<Entry> entry = parse_value(text, origin);
  if (is_text(declared)) return entry && is_text(*entry) ? *entry : Entry{{text}, false, origin};
  if (entry) return *entry;
  if (declared.is_list) return {parse_words(text), true, origin};
  return {{parse_word(text)}, false, origin};
}

std::string to_toml(const Scalar& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return in_quotes(*text);
  const std::string text =
      std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return std::holds_alternative<double>(value) && looks_whole ? text + ".0" : text;
}

std::string to_toml(const Entry& entry) {
  std::vector<std::string> values;
  values.reserve(entry.values.size());
  for (const Scalar& value : entry.values) values.push_back(to_toml(value));
  return entry.is_list ? fmt::format("[{}]", fmt::join(values, ", ")) : values.front();
}

}  // namespace fedbench
