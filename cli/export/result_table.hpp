// An experiment's results as a table for a paper.
#pragma once

#include <filesystem>

#include "cli/export/export_files.hpp"

namespace fedbench {

/// The file of that name, in the format of its extension: .csv, .md or .tex. Throws InputError for
/// any other, and for a record that is not of a finished experiment.
ExportFile result_table_file(const Record& record, const std::filesystem::path& name);

}  // namespace fedbench
