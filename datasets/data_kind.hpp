// Tells the kinds of data that the suites read apart.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "datasets/reading.hpp"

namespace fedbench {

enum class DataKind : std::uint8_t { images, patients, vectors, prevalence, phrases };

// The key of a setting that is in use and that only this kind of data has, or nothing.
std::string_view setting_of_images(const ReadingOptions& options);
std::string_view setting_of_tables(const ReadingOptions& options);

/// Guesses the kind from such settings, and else from the file's name and first lines. A faulty
/// file gets its likeliest kind, so that the right reader names the fault. Throws InputError, with
/// no file name, for a bad encoding.
DataKind guess_kind(const std::filesystem::path& path, const ReadingOptions& options);

}  // namespace fedbench
