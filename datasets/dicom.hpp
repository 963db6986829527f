#pragma once

#include <filesystem>

namespace fedbench {

/// If the file is DICOM, whatever its name, throws an InputError that says how to convert it.
void refuse_dicom(const std::filesystem::path& file);

}  // namespace fedbench
