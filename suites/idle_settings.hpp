// Settings that matter only in some studies, and are refused in the others.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "suites/suite.hpp"

namespace fedbench {

struct Dependence {
  std::vector<std::string> keys;  ///< One that ends in a dot stands for its whole group.
  bool met;
  std::string needs;
};

/// `key` needs `name` to be in the setting `list`.
Dependence needs_listed(const Settings& settings, std::string key, std::string_view name,
                        std::string_view list);

/// Refuses a new run that sets a key of an unmet dependence. A config file may
/// have any preset's value, as `fedbench list` prints them all. `targets` are the methods that
/// run.target_method may name.
void refuse_idle_settings(const RunContext& context, std::vector<Dependence> dependences,
                          const std::vector<std::string>& targets);

}  // namespace fedbench
