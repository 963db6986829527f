// A new run is refused if it changes a setting that would have no effect.
#pragma once

#include <string>

#include "runtime/study.hpp"

namespace fedbench {

/// Checks the conditions that the schema declares. Every rank calls it.
void refuse_unused_settings(const RunContext& context);

/// Refuses a setting that has no effect on this data. `needs` ends the sentence "It needs ...".
void refuse_if_changed(const RunContext& context, const std::string& key, const std::string& needs);

}  // namespace fedbench
