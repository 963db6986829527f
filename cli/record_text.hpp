// A record as `run` and `show` print it.
#pragma once

#include <filesystem>
#include <string>

#include "record/record.hpp"

namespace fedbench {

/// What the run was, and its suite's result tables.
std::string record_text(const Record& record, const std::filesystem::path& file);

}  // namespace fedbench
