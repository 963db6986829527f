// From an address, or a copy made by hand, to a checked file or folder in the cache.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>

#include "datasets/download/downloads.hpp"

namespace fedbench {

/// Where a user with no network puts the download.
std::filesystem::path place_for_copy(const Download& download);

/// That copy's path if there is one; otherwise the download's address, on the mirror if one is
/// given.
std::string source_of(const Download& download, const std::string& mirror);

/// Makes its target in one step, once all is checked, unless that exists. Any number of processes
/// may do so at once. `received` is told of each piece's bytes. Throws TransferFailed, or
/// CheckFailed if the bytes are not the expected ones.
void fetch(const Download& download, const std::string& mirror,
           const std::function<void(std::size_t)>& received);

}  // namespace fedbench
