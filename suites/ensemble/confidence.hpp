// The last part of the summary: whether the global ensemble's lead is more than luck.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "record/record.hpp"

namespace fedbench::ensemble {

/// What the summary's tables call a method's model.
std::string display_name(std::string_view method, std::string_view model);

/// Bootstrap intervals for the server's rows of "final", from the table "predictions". Empty until
/// the run has made both.
std::string confidence_intervals(const Record& record, std::uint64_t seed);

}  // namespace fedbench::ensemble
