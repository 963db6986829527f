#include "datasets/readers/names.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "datasets/readers/text.hpp"

namespace fedbench {
namespace {

bool means_no_disease(const std::string& name) {
  const std::string first_word = name.substr(0, name.find_first_of(" _-"));
  return name.starts_with("non") ||
         is_one_of(first_word, {"normal", "healthy", "negative", "neg", "benign", "control", "no",
                                "not", "false", "absent", "uninfected"});
}

/// Text pasted from a web page has no-break spaces, which nobody can tell from others.
std::string with_plain_spaces(std::string text) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace, at)) != std::string::npos;) {
    text.replace(at, kNoBreakSpace.size(), 1, ' ');
  }
  return text;
}

/// Sorts classes into the order of their labels.
using ClassRank = std::tuple<bool, std::int64_t, std::string>;

ClassRank class_rank(std::string_view spelling) {
  const std::string name = canonical_value(spelling);
  std::int64_t leading_number = std::numeric_limits<std::int64_t>::max();
  std::from_chars(name.data(), name.data() + name.size(), leading_number);
  return {!means_no_disease(name), leading_number, name};
}

}  // namespace

std::optional<Split> split_named(std::string_view name) {
  std::string word = bare_name(name);
  if (word.ends_with("set")) word.resize(word.size() - 3);
  if (is_one_of(word, {"train", "training"})) return Split::train;
  if (is_one_of(word, {"val", "valid", "validate", "validation"})) return Split::val;
  if (is_one_of(word, {"test", "testing"})) return Split::test;
  return std::nullopt;
}

std::string canonical_value(std::string_view text) {
  if (text.size() > 1 && text.ends_with('.')) text.remove_suffix(1);
  // As numpy.savetxt writes it. Without the sign, "12e3" is more likely an identifier.
  if (lower_case(text).find("e+") != std::string::npos) {
    const std::optional<double> number = parse_number(text);
    if (number && std::abs(*number) < 0x1p53 && *number == std::trunc(*number)) {
      return std::to_string(static_cast<std::int64_t>(*number));
    }
  }
  const std::size_t point = text.find_first_not_of("-0123456789");
  const bool whole_number = point > 0 && point < text.size() &&
                            (text[point] == '.' || text[point] == ',') &&
                            text.find_first_not_of('0', point + 1) == std::string_view::npos;
  return with_plain_spaces(lower_case(whole_number ? text.substr(0, point) : text));
}

void assign_labels(Catalogue& catalogue, std::span<const std::string> class_names) {
  std::map<ClassRank, SampleIndices> members;
  for (std::int32_t index = 0; index < std::ssize(class_names); ++index) {
    members[class_rank(class_names[index])].push_back(index);
  }
  for (const auto& [rank, indices] : members) {
    for (const std::int32_t index : indices) {
      catalogue.samples[index].label = static_cast<std::int32_t>(catalogue.classes.size());
    }
    catalogue.classes.push_back(class_names[indices.front()]);
  }
}

}  // namespace fedbench
