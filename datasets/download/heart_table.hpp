// UCI's four heart-disease files as one table, with the rows, columns and split of FLamby.
#pragma once

#include <filesystem>
#include <string>

namespace fedbench {

/// `folder` has processed.cleveland.data and the other three. Throws CheckFailed if a file has not
/// the published number of columns, or of complete rows.
std::string heart_table(const std::filesystem::path& folder);

}  // namespace fedbench
