// The lists that the study uses where it is given none.
#pragma once

#include <string>
#include <vector>

#include "datasets/text/symptom_lists.hpp"

namespace fedbench::symptoms {

/// The paper's Table 3: each symptom's count over five countries, divided by all their people.
std::vector<Prevalence> pooled_prevalence();

/// Everyday complaints, written by a model for this project. It is no clinical vocabulary.
std::vector<std::string> built_in_phrases();

}  // namespace fedbench::symptoms
