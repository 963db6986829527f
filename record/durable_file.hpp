#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace fedbench {

/// Writes the pieces as a new file beside `file`, syncs it and renames it, so that a kill or a
/// power cut leaves either the old content or the new. Any number of processes may do so at once.
void replace_durably(const std::filesystem::path& file, std::span<const std::string_view> pieces);
inline void replace_durably(const std::filesystem::path& file, std::string_view bytes) {
  replace_durably(file, {&bytes, 1});
}

/// If `path` is named as what a killed replace_durably leaves behind, the file that it was to
/// become; otherwise empty.
std::filesystem::path target_of_partial(const std::filesystem::path& path);

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace fedbench
