// The two lists of symptoms that a user may bring. The parsers throw an InputError with the line,
// but with no file name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fedbench {

struct Prevalence {
  std::string symptom;
  double probability = 0;  ///< The chance that a person with the disease has it.
};

bool is_prevalence_header(const std::vector<std::string>& cells);
/// A CSV with the columns `symptom` and `probability`.
std::vector<Prevalence> parse_prevalence(std::string_view text);

/// A phrase on each line, or a CSV with the column `symptom`.
std::vector<std::string> parse_phrases(std::string_view text);

}  // namespace fedbench
