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
/// given. It has no password.
std::string source_of(const Download& download, const std::string& mirror);

enum class Cached : std::uint8_t {
  absent,
  whole,
  changed,
  unchecked,  ///< A folder without the hash that unpacking leaves beside it.
};
/// It reads all of the target.
Cached check_cache(const Download& download);

/// Makes its target in one step, once all is checked, unless that is there. A changed one is kept
/// as TARGET.changed. Any number of processes may do so at once, and a later one goes on from what
/// arrived. `received` is told of each piece's bytes. Throws TransferFailed, or CheckFailed if the
/// bytes are not the expected ones.
void fetch(const Download& download, const std::string& mirror,
           const std::function<void(std::size_t)>& received);

}  // namespace fedbench
