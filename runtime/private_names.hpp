// What a record leaves out unless record.names is set, since records are shared.
#pragma once

#include <string>

#include "record/record.hpp"

namespace fedbench {

/// In the record's paths, the home folder becomes "~" and the user's name "$USER". An error that
/// names one of the data's files is left to the job's output.
void leave_out_private_names(Record& record);

/// Masks a record of release 0.1.0, which kept every name. Its digest changes.
void leave_out_released_names(Record& record);

/// Such a path, as it is for this user.
std::string path_for_this_user(std::string path);

}  // namespace fedbench
