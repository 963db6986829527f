// Tells the kinds of data that the suites read apart, for `data inspect`.
#pragma once

#include <cstdint>
#include <filesystem>

#include "datasets/reading.hpp"

namespace fedbench {

enum class DataKind : std::uint8_t { images, patients, vectors, prevalence, phrases };

/// Guesses the kind from the file's name and first lines. A faulty file gets its likeliest kind, so
/// that the right reader names the fault. Throws InputError, with no file name, for a bad encoding.
DataKind guess_kind(const std::filesystem::path& path, const ReadingOptions& options);

}  // namespace fedbench
