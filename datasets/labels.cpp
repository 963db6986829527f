#include "datasets/labels.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>
#include <limits>
#include <span>
#include <tuple>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/names.hpp"
#include "datasets/tables/sheet.hpp"

namespace fedbench {
namespace {

constexpr std::size_t kMaxClasses = 1000;
constexpr std::size_t kMaxLabelsShown = 20;
constexpr std::int32_t kUndecided = -2;

/// One distinct label of the data.
struct Label {
  std::string key;       ///< Its canonical value.
  std::string spelling;  ///< As its first sample has it.
  std::string name;      ///< The name of its class, if it becomes one.
  std::size_t count = 0;
  std::int32_t label = kUndecided;

  [[nodiscard]] bool missing() const { return key.empty(); }
  [[nodiscard]] std::int64_t leading_number() const {
    std::int64_t number = std::numeric_limits<std::int64_t>::max();
    std::from_chars(key.data(), key.data() + key.size(), number);
    return number;
  }
  [[nodiscard]] bool is(std::string_view wanted) const {
    if (missing()) return is_missing_cell(wanted);
    const std::string other = canonical_value(trimmed(wanted));
    return other == key || other == canonical_value(name) ||
           (parse_number(key) && parse_number(key) == parse_number(other));
  }
  [[nodiscard]] bool is_in(std::span<const std::string> list) const {
    return std::ranges::any_of(list, [this](const std::string& wanted) { return is(wanted); });
  }
};
using LabelSet = std::vector<Label*>;

std::vector<std::string> spellings_of(const LabelSet& set) {
  std::vector<std::string> spellings;
  for (const Label* one : set) spellings.push_back(one->spelling);
  return spellings;
}

std::string counted_labels(const LabelSet& set) {
  std::vector<std::string> items;
  for (const Label* one : set) {
    items.push_back(
        fmt::format("{} ({})", one->missing() ? "an empty cell" : excerpt(one->name), one->count));
  }
  return first_few(items, kMaxLabelsShown);
}

/// Whether the first of two is plainly the negative one.
bool is_negative_beside(const Label& first, const Label& second) {
  if (first.name == first.spelling && second.leading_number() == 1 && first.leading_number() < 1) {
    return true;
  }
  const bool numbered =
      first.name == first.spelling && first.leading_number() == 1 && second.leading_number() < 1;
  return !numbered && !says_unknown(second.key) &&
         healthiness(first.name, second.name) > healthiness(second.name, first.name);
}

constexpr std::array kSeparators{kFindingSeparator, ';', ',', '+', '/'};

/// Splits a label into findings, without the brackets and quotes of a list that pandas has saved.
std::vector<std::string> findings_in(std::string label, char separator) {
  if (label.starts_with('['))
    std::erase_if(label, [](char c) { return c == '[' || c == ']' || c == '\'' || c == '"'; });
  return split_at(label, separator);
}

class Labeller {
 public:
  Labeller(const SpeltLabels& spelt, const ReadingOptions& options)
      : spelt_(spelt), options_(options), positive_(options.positive) {
    if (options.negative.empty() || has_others(options.negative)) std::erase(positive_, "");
    for (std::size_t sample = 0; sample < spelt.values.size(); ++sample) {
      const std::string& value = spelt.values[sample];
      const auto [entry, is_new] = by_key_.try_emplace(canonical_value(value));
      Label& one = entry->second;
      if (is_new) {
        one = {entry->first, value, spelt.names.contains(value) ? spelt.names.at(value) : value};
        all_.push_back(&one);
      }
      ++one.count;
      of_sample_.push_back(&one);
    }
    std::ranges::sort(all_, {}, [](const Label* one) {
      return std::tuple(healthiness(one->key) == 0, one->leading_number(), one->key);
    });
    separator_ = find_separator();
  }

  ClassLabels read(ReadingNotes& notes) {
    assign(kLeftOut, [&](const Label& one) { return one.is_in(options_.drop_labels); });
    const bool names_sides =
        !positive_.empty() || !(options_.negative.empty() || has_others(options_.negative));
    const bool lists_classes = !options_.classes.empty() && !has_others(options_.classes);
    if (names_sides && lists_classes) {
      throw InputError("give data.classes, or data.positive and data.negative, but not both");
    }
    ClassLabels result{lists_classes ? by_list() : names_sides ? by_sides() : by_names()};
    for (const Label* one : of_sample_) result.labels.push_back(one->label);

    if (result.classes.size() == 2) {
      notes.add(fmt::format("Positive is {}; negative is {}.", counted_labels(with(1)),
                            counted_labels(with(0))));
    }
    if (const LabelSet left_out = with(kLeftOut); !left_out.empty()) {
      notes.add(fmt::format("Left out by their label: {}.", counted_labels(left_out)));
    }
    return result;
  }

 private:
  static bool has_others(const std::vector<std::string>& list) {
    return std::ranges::count(list, kOtherLabels) > 0;
  }

  [[nodiscard]] bool needs_two_classes() const {
    return spelt_.of_patients && !options_.many_classes;
  }

  [[nodiscard]] LabelSet with(std::int32_t label) const {
    LabelSet set;
    std::ranges::copy_if(all_, std::back_inserter(set),
                         [label](const Label* one) { return one->label == label; });
    return set;
  }
  [[nodiscard]] LabelSet undecided() const {
    LabelSet set = with(kUndecided);
    std::erase_if(set, [](const Label* one) { return one->missing(); });
    return set;
  }
  void assign(std::int32_t label, const std::function<bool(const Label&)>& chosen) {
    for (Label* one : with(kUndecided)) {
      if (chosen(*one)) one->label = label;
    }
  }

  /// The character that joins several findings in a label, or 0. One other than '|' counts only if
  /// a part is also a label by itself.
  [[nodiscard]] char find_separator() const {
    for (const char separator : kSeparators) {
      for (const Label* one : all_) {
        const std::vector<std::string> parts = split_at(one->key, separator);
        if (parts.size() < 2 || std::ranges::count(parts, "") > 0 || is_number(one->key)) continue;
        const auto is_label = [this](const std::string& part) { return by_key_.contains(part); };
        if (separator == kFindingSeparator || one->key.starts_with("['") ||
            std::ranges::any_of(parts, is_label))
          return separator;
      }
    }
    return 0;
  }

  [[noreturn]] void refuse(std::string_view problem, std::string_view advice) const {
    throw InputError("{}. {}\nThe labels are {}.", problem, advice, counted_labels(all_));
  }

  [[nodiscard]] std::string places_of(const LabelSet& set) const {
    constexpr std::size_t kMaxPlaces = 10;
    std::map<const Label*, std::vector<std::string>> places;
    for (const Label* one : set) places[one];
    for (std::size_t sample = 0; sample < of_sample_.size(); ++sample) {
      const auto found = places.find(of_sample_[sample]);
      if (found == places.end() || found->second.size() == kMaxPlaces) continue;
      found->second.push_back(spelt_.place(sample));
    }
    std::vector<std::string> items;
    for (const Label* one : set) {
      items.push_back(
          fmt::format("{} ({}{})", one->missing() ? "an empty cell" : excerpt(one->spelling),
                      fmt::join(places[one], ", "), one->count > kMaxPlaces ? ", ..." : ""));
    }
    return first_few(items, kMaxLabelsShown, "; ");
  }

  [[nodiscard]] std::string drop_option(LabelSet more) const {
    std::ranges::copy(with(kLeftOut), std::back_inserter(more));
    more.resize(std::min(more.size(), 5 * kMaxLabelsShown));
    return set_list_option("data.drop_labels", spellings_of(more));
  }

  /// Advice with settings that would work. Where it must guess, the rarer label is the disease.
  [[nodiscard]] std::string sides_advice() const {
    std::array<LabelSet, 2> sides{with(0), with(1)};
    LabelSet rest = with(kUndecided);
    for (const int side : {0, 1}) {
      if (!sides[side].empty() || rest.empty()) continue;
      const auto guess = std::ranges::max_element(rest, {}, [side](const Label* one) {
        const bool usable = !one->missing() && !says_unknown(one->key);
        return std::tuple(truth_of(one->key) == (side == 1), truth_of(one->key) != (side == 0),
                          usable, side == 0 ? healthiness(one->name) : 0,
                          side == 0 ? one->count : 0);
      });
      sides[side] = {*guess};
      rest.erase(guess);
    }
    // With grades 0, 1, 2 and so on, the likely task is any disease against grade 0.
    if (with(1).empty() && by_key_.contains("0") && by_key_.contains("2")) {
      const auto is_grade = [](const Label* one) { return parse_number(one->key) > 1; };
      std::ranges::copy_if(rest, std::back_inserter(sides[1]), is_grade);
      std::erase_if(rest, is_grade);
    }
    const std::string positive = set_list_option("data.positive", spellings_of(sides[1]));
    if (rest.empty() && !sides[0].empty() && !sides[0].front()->missing()) {
      return "Say which is positive, for instance: " + positive;
    }
    return fmt::format("Say what each means, for instance: {} {}{}{}", positive,
                       set_list_option("data.negative", spellings_of(sides[0])),
                       rest.empty() ? "" : " ", rest.empty() ? "" : drop_option(rest));
  }

  /// Refuses any label that is still undecided. A table of patients drops rows with no label.
  void require_all_decided(const std::function<std::string()>& advice) {
    if (spelt_.of_patients && !with(0).empty() && !with(1).empty()) {
      assign(kLeftOut, &Label::missing);
    }
    if (const LabelSet rest = with(kUndecided); !rest.empty()) {
      refuse("it is not clear what these labels mean: " + places_of(rest), advice());
    }
  }

  std::vector<std::string> by_list() {
    const std::vector<std::string>& classes = options_.classes;
    for (const bool exactly : {true, false}) {
      for (std::int32_t label = 0; label < std::ssize(classes); ++label) {
        assign(label, [&](const Label& one) {
          return exactly ? one.spelling == classes[label] : one.is(classes[label]);
        });
      }
    }
    for (std::int32_t label = 0; label < std::ssize(classes); ++label) {
      if (classes.size() > 1 && !with(label).empty()) continue;
      refuse(fmt::format("data.classes has {}, which is no class of two or more here",
                         excerpt(classes[label])),
             "List the labels in the order of their classes.");
    }
    require_all_decided([this] {
      return "Add them to data.classes, or leave them out with " + drop_option(with(kUndecided));
    });
    return classes;
  }

  [[nodiscard]] bool has_finding(const Label& one, std::span<const std::string> wanted) const {
    const auto is_wanted = [wanted](const std::string& part) {
      return !part.empty() && Label{.key = part, .name = part}.is_in(wanted);
    };
    return one.is_in(wanted) ||
           (separator_ != 0 && std::ranges::any_of(kSeparators, [&](char separator) {
              return std::ranges::any_of(findings_in(one.key, separator), is_wanted);
            }));
  }

  /// Assigns 0 and "no" to class 0, and 1 and "yes" to class 1, unless a setting has reversed one.
  void assign_truths() {
    for (const int side : {0, 1}) {
      for (const Label* one : with(side)) {
        if (truth_of(one->key) == (side == 0)) return;
      }
    }
    assign(0, [](const Label& one) { return truth_of(one.key) == false; });
    if (positive_.empty()) assign(1, [](const Label& one) { return truth_of(one.key) == true; });
  }

  std::vector<std::string> by_sides() {
    const std::vector<std::string>& negative = options_.negative;
    for (const Label* one : undecided()) {
      if (!one->is_in(positive_) || !one->is_in(negative)) continue;
      refuse(excerpt(one->spelling) + " is in both data.positive and data.negative", "Keep one.");
    }
    assign(1, [this](const Label& one) { return has_finding(one, positive_); });
    assign(0, [&](const Label& one) { return one.is_in(negative); });
    if (with(1).empty() && !positive_.empty() && !has_others(positive_)) {
      refuse(fmt::format("no label is {} (data.positive)", fmt::join(positive_, " or ")),
             sides_advice());
    }
    for (const std::string& finding : positive_) {
      const auto has_it = [&](const Label* one) { return has_finding(*one, {&finding, 1}); };
      if (separator_ == 0 || finding == kOtherLabels || std::ranges::any_of(all_, has_it)) continue;
      refuse(excerpt(finding) + " (data.positive) is in no label", "Mend its spelling.");
    }
    const auto is_there = [](const Label& one) { return !one.missing(); };
    const bool one_is_left = undecided().size() == 1 && !says_unknown(undecided().front()->key);
    if (has_others(positive_) || (positive_.empty() && one_is_left)) {
      assign(1, is_there);
    } else if (has_others(negative) || (negative.empty() && one_is_left)) {
      assign(0, is_there);
    } else if (negative.empty() && separator_ != 0) {
      assign(0, [](const Label& one) { return !one.missing() && !says_unknown(one.key); });
    } else if (!negative.empty()) {
      assign_truths();
    }
    require_all_decided([this] {
      std::vector<std::string> others{std::string(kOtherLabels)};
      if (by_key_.contains("")) others.emplace_back();
      if (with(1).empty())
        return "To count every other label as positive: " +
               set_option("data.positive", kOtherLabels);
      return fmt::format("{}\nOr count every other label as negative with {}", sides_advice(),
                         set_list_option("data.negative", others));
    });
    return side_names();
  }

  [[nodiscard]] std::vector<std::string> side_names() const {
    std::vector<std::string> names;
    for (const int side : {0, 1}) {
      const LabelSet set = with(side);
      if (set.empty()) {
        refuse(fmt::format("no label is {}", side == 0 ? "negative" : "positive"),
               "Training needs both: see data.positive, data.negative and data.drop_labels.");
      }
      std::vector<std::string> parts;
      for (const Label* one : set) parts.push_back(one->missing() ? "(empty)" : one->name);
      names.push_back(first_few(parts, 4, " or "));
    }
    if (separator_ != 0 && !positive_.empty() && !has_others(positive_)) {
      names[1] = first_few(positive_, 4, " or ");
      if (with(0).size() > 1) names[0] = "not " + names[1];
    }
    return names;
  }

  /// The labels that are more likely a missing value, a code or a typo than a class.
  [[nodiscard]] LabelSet strays() const {
    const LabelSet set = undecided();
    const auto count = [&](const auto& holds) { return std::ranges::count_if(set, holds); };
    const auto has_truth = [&](bool truth) {
      return count([truth](const Label* one) { return truth_of(one->key) == truth; }) > 0;
    };
    const auto numbers = count([](const Label* one) { return is_number(one->key); });
    LabelSet found;
    std::ranges::copy_if(set, std::back_inserter(found), [&](const Label* one) {
      if (says_unknown(one->key)) return true;
      if (set.size() < 3) return false;
      const bool beside_a_pair = has_truth(false) && has_truth(true) && !truth_of(one->key) &&
                                 !(numbers == std::ssize(set) && (numbers > 3 || one->key == "2"));
      return beside_a_pair || one->key == "-1" || (!is_number(one->key) && numbers > 1) ||
             (one->count == 1 && of_sample_.size() >= 10 * set.size());
    });
    return found;
  }

  std::vector<std::string> by_names() {
    const LabelSet set = undecided();
    if (set.size() > kMaxClasses && separator_ == 0) {
      throw InputError("{} classes are past the limit of {}; are the labels ids?", set.size(),
                       kMaxClasses);
    }
    if (!has_others(options_.classes)) refuse_doubtful_labels();
    if (std::ranges::all_of(set,
                            [](const Label* one) { return truth_of(one->name).has_value(); })) {
      assign_truths();
    } else if (set.size() == 2) {
      for (const int first : {0, 1}) {
        if (!is_negative_beside(*set[first], *set[1 - first])) continue;
        set[first]->label = 0;
        set[1 - first]->label = 1;
      }
    } else if (set.size() > 2 && !needs_two_classes()) {
      std::vector<std::string> names;
      for (Label* one : set) {
        one->label = static_cast<std::int32_t>(names.size());
        names.push_back(one->name);
      }
      require_all_decided(
          [this] { return "Leave them out with " + drop_option(with(kUndecided)); });
      return names;
    }
    if (set.size() == 1 && !by_key_.contains("")) {
      refuse("the only class is " + excerpt(set.front()->name), "Training needs two or more.");
    }
    if (undecided().size() > 1) refuse("it is not clear which label is positive", sides_advice());
    require_all_decided([this] { return sides_advice(); });
    return side_names();
  }

  void refuse_doubtful_labels() const {
    const std::string as_they_are =
        needs_two_classes()
            ? ""
            : "\nOr make each label a class with " + set_option("data.classes", kOtherLabels);
    for (Label* one : separator_ == 0 ? LabelSet() : undecided()) {
      const std::vector<std::string> findings = findings_in(one->spelling, separator_);
      if (findings.size() < 2) continue;
      refuse(fmt::format("{} joins several findings", places_of({one})),
             fmt::format("Name one, to be told from all the rest, for instance: {}{}",
                         set_option("data.positive", findings.back()), as_they_are));
    }
    const bool is_binary_table =
        needs_two_classes() || (spelt_.of_patients && undecided().size() < 3);
    if (LabelSet doubtful = strays(); !doubtful.empty() && !is_binary_table) {
      const std::string places = places_of(doubtful);
      std::ranges::copy_if(with(kUndecided), std::back_inserter(doubtful), &Label::missing);
      refuse("these labels may be no class: " + places,
             fmt::format("Leave them out with {}{}", drop_option(doubtful), as_they_are));
    }
  }

  const SpeltLabels& spelt_;
  const ReadingOptions& options_;
  std::vector<std::string> positive_;
  std::map<std::string, Label> by_key_;
  LabelSet all_;  ///< Healthy ones first, then by a leading number, then alphabetically.
  std::vector<const Label*> of_sample_;
  char separator_ = 0;
};

}  // namespace

ClassLabels read_labels(const SpeltLabels& spelt, const ReadingOptions& options,
                        ReadingNotes& notes) {
  return Labeller(spelt, options).read(notes);
}

}  // namespace fedbench
