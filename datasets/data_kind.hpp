// Tells the kinds of data that the suites read apart, for `data inspect`.
#pragma once

#include <cstdint>
#include <filesystem>

#include "datasets/reading.hpp"

namespace fedbench {

enum class DataKind : std::uint8_t { images, patients, vectors, prevalence, phrases };

/// By its name and first lines. It is the likeliest kind even of a faulty file, so that the right
/// reader names the fault. Throws InputError, with no file name, for text in another encoding.
DataKind guess_kind(const std::filesystem::path& path, const ReadingOptions& options);

}  // namespace fedbench
