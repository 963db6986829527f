// Tells the kinds of data that the suites read apart, for `data inspect`.
#pragma once

#include <cstdint>
#include <filesystem>

namespace fedbench {

enum class DataKind : std::uint8_t { images, patients, vectors, prevalence, phrases };

/// By its name and first lines. It is the likeliest kind even of a faulty file, so that the right
/// reader names the fault.
DataKind guess_kind(const std::filesystem::path& path);

}  // namespace fedbench
