#include "datasets/names.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <set>

#include "core/text.hpp"

namespace fedbench {
namespace {

/// Text pasted from a web page has no-break spaces, which nobody can tell from others.
std::string with_plain_spaces(std::string text) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace, at)) != std::string::npos;) {
    text.replace(at, kNoBreakSpace.size(), 1, ' ');
  }
  return text;
}

bool is_health_word(std::string_view word) {
  return is_one_of(word, {"normal", "normals", "healthy", "negative", "negatives", "neg", "control",
                          "controls", "absent", "uninfected", "unaffected", "nofinding", "notumor",
                          "notumour", "nodisease", "notdetected"});
}

bool is_benign_word(std::string_view word) {
  return is_one_of(word, {"benign", "nv", "nevus", "naevus", "nevi"});
}

/// Whether a name is an outcome such as "survived", whose negation does not mean healthy.
bool is_good_outcome(std::string_view name) {
  return name.starts_with("surviv") || name.starts_with("respon") || name.ends_with("free") ||
         is_one_of(name, {"alive", "recovered", "cured", "discharged", "improved"});
}

bool is_negation(std::string_view word) { return is_one_of(word, {"no", "non", "not", "without"}); }

/// Whether `name` negates `rival`, as "non-covid" does "COVID-19", and "GON-" does "GON+".
bool negates(std::string_view name, std::string_view rival) {
  const std::string own = bare_name(name);
  const std::string other = bare_name(rival);
  if (own == other) return name.ends_with('-') || name.ends_with("\u2212") || rival.ends_with('+');
  return std::ranges::any_of(std::initializer_list<std::string_view>{"no", "non", "not", "without"},
                             [&](std::string_view start) {
                               if (!own.starts_with(start) || own.size() < start.size() + 2)
                                 return false;
                               const std::string rest = own.substr(start.size());
                               return other.starts_with(rest) || other == "with" + rest;
                             });
}

}  // namespace

std::string canonical_value(std::string_view text) {
  if (text.size() > 1 && text.ends_with('.')) text.remove_suffix(1);
  // numpy.savetxt writes 1 as "1.0e+00". Without the "+", "12e3" is more likely an identifier.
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

std::optional<Split> split_named(std::string_view name) {
  std::string word = bare_name(name);
  if (word.ends_with("set")) word.resize(word.size() - 3);
  if (is_one_of(word, {"train", "training"})) return Split::train;
  if (is_one_of(word, {"val", "valid", "validate", "validation"})) return Split::val;
  if (is_one_of(word, {"test", "testing"})) return Split::test;
  return std::nullopt;
}

std::optional<Split> split_within(std::string_view name) {
  std::set<Split> named;
  for (std::string word : name_words(name)) {
    for (const std::string_view ending : {"data", "sdaten", "daten", "dir", "images"}) {
      if (word.ends_with(ending)) word.resize(word.size() - ending.size());
    }
    if (word == "trainval") word = "train";
    if (word == "dev") word = "val";
    if (const std::optional<Split> split = split_named(word)) named.insert(*split);
  }
  if (named.empty() || (named.size() > 1 && named.contains(Split::test))) return std::nullopt;
  return *named.begin();
}

bool names_a_site(std::string_view folder) {
  const std::vector<std::string> words = name_words(folder);
  return words.size() > 1 && std::ranges::any_of(words, [](const std::string& word) {
           return is_one_of(word, {"hospital", "site", "center", "centre", "clinic", "client",
                                   "institution", "source"});
         });
}

bool names_a_patient(std::string_view folder) {
  const std::vector<std::string> words = name_words(folder);
  return words.size() > 1 && std::isdigit(static_cast<unsigned char>(words[1].front())) != 0 &&
         is_one_of(words[0], {"patient", "pat", "pt", "subject", "subj", "sub", "case", "person",
                              "participant"});
}

std::string patient_in_path(std::string_view path) {
  const std::filesystem::path file(path);
  for (const std::filesystem::path& folder : file.parent_path()) {
    if (names_a_patient(folder.native())) return canonical_value(folder.native());
  }
  const std::string stem = lower_case(file.stem().native());
  // Kermany's "person1_virus_6" gives no patient id: its numbers start again in the test folder.
  if (const auto words = name_words(stem);
      words.size() > 2 && names_a_patient(stem) && !is_one_of(words[0], {"person", "case"})) {
    return words[0] + words[1];
  }
  for (const std::string_view eye : {"_left", "_right"}) {
    if (stem.ends_with(eye)) return stem.substr(0, stem.size() - eye.size());
  }
  return "";
}

std::optional<bool> truth_of(std::string_view value) {
  const std::string word = canonical_value(value);
  if (is_one_of(word, {"1", "+1", "true", "yes", "y", "ja", "oui", "positive", "positiv", "positif",
                       "pos", "+"}))
    return true;
  if (is_one_of(word, {"0", "false", "no", "n", "nein", "non", "negative", "negativ", "négatif",
                       "negatif", "neg", "-"}))
    return false;
  return std::nullopt;
}

int healthiness(std::string_view name, std::string_view rival) {
  const std::vector<std::string> words = name_words(name);
  if (is_health_word(bare_name(name))) return 4;
  if (words.empty() || is_good_outcome(bare_name(rival))) return 0;
  if (!rival.empty() && negates(name, rival)) return 3;
  if (is_negation(words.front())) {
    return words.front() == "no" && std::ranges::none_of(words, is_health_word) ? 2 : 0;
  }
  // A longer name, such as "normal tension glaucoma", may well be a disease.
  if (words.size() > 2) return 0;
  if (std::ranges::any_of(words, is_health_word)) return 2;
  // Beside a class such as "non-tumor", "benign" means a tumour.
  const std::vector<std::string> rivals = name_words(rival);
  if (!rivals.empty() && is_negation(rivals.front())) return 0;
  return std::ranges::any_of(words, is_benign_word) ? 1 : 0;
}

bool says_unknown(std::string_view label) {
  return is_one_of(
      bare_name(label),
      {"unknown",    "unk",          "uncertain",     "unsure",    "unclear",   "missing",
       "pending",    "inconclusive", "indeterminate", "equivocal", "invalid",   "unlabeled",
       "unlabelled", "ungradable",   "undetermined",  "notdone",   "nottested", "tbd",
       "unsorted",   "excluded",     "rejected",      "discarded"});
}

}  // namespace fedbench
