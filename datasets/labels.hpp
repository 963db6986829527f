// Maps the labels as the data spells them to class numbers. With two classes, 1 is the positive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "datasets/reading.hpp"

namespace fedbench {

inline constexpr std::int32_t kLeftOut = -1;
/// Separates the findings of a label that has several.
inline constexpr char kFindingSeparator = '|';

struct SpeltLabels {
  std::vector<std::string> values;  ///< One for each sample. An empty one is missing.
  /// Says where sample i is, for error messages: such as "line 7".
  std::function<std::string(std::size_t)> place;
  std::map<std::string, std::string> names;  ///< What numbered labels stand for, if that is known.
  /// A table of patients needs two classes, unless ReadingOptions::many_classes is set, and its
  /// rows without a label are left out.
  bool of_patients = false;
};

struct ClassLabels {
  std::vector<std::string> classes;
  std::vector<std::int32_t> labels;  ///< For each sample: its class, or kLeftOut.
};

/// Throws an InputError, with the settings that would settle it, unless there are two classes or
/// more and their meaning is plain.
ClassLabels read_labels(const SpeltLabels& spelt, const ReadingOptions& options,
                        ReadingNotes& notes);

}  // namespace fedbench
