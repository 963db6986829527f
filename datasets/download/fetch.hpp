// Turns a URL, or a copy made by hand, into a checked file or folder in the cache.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>

#include "datasets/download/downloads.hpp"

namespace fedbench {

/// Where a user with no network puts the download.
std::filesystem::path place_for_copy(const Download& download);

/// The path of a copy made by hand, if there is one; otherwise the download's URL, on the mirror if
/// one is given. The result shows no password.
std::string source_of(const Download& download, const std::string& mirror);

enum class Cached : std::uint8_t {
  absent,
  whole,
  changed,
  unchecked,  ///< A folder or table without the hash that fetching leaves beside it.
};
/// Checks the cached target against its hash, which reads all of it.
Cached check_cache(const Download& download);

/// Creates the target atomically after all checks, unless it is cached. A changed one is kept as
/// TARGET.changed. Several processes may fetch at once, and an interrupted download resumes.
/// `received` is called with each piece's size. Throws TransferFailed, or CheckFailed if the bytes
/// are not the expected ones.
void fetch(const Download& download, const std::string& mirror,
           const std::function<void(std::size_t)>& received);

}  // namespace fedbench
