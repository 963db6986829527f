// A record as `run` and `show` print it.
#pragma once

#include <filesystem>
#include <string>

#include "record/record.hpp"

namespace fedbench {

/// Such as "2 ranks", or after resumes "3, then 5, then 1 ranks".
std::string ranks_text(const Record& record);

/// What the run was, and its suite's result tables.
std::string record_text(const Record& record, const std::filesystem::path& file);

}  // namespace fedbench
