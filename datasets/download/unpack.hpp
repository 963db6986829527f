// Unpacks archives to plain files, without links or the archive's permissions. Each function
// throws CheckFailed for an archive that is damaged, or that unpacks to over `most_bytes`.
#pragma once

#include <cstdint>
#include <filesystem>

namespace fedbench {

/// Unpacks every member into `folder`, and refuses one whose path leads out of it.
void unpack_all(const std::filesystem::path& archive, const std::filesystem::path& folder,
                std::uint64_t most_bytes);

/// Writes to `file` the member that has its name, in any of the archive's folders.
void unpack_one(const std::filesystem::path& archive, const std::filesystem::path& file,
                std::uint64_t most_bytes);

/// Writes the plain files of a .tar.gz straight into `folder`, without the archive's own folders.
void unpack_tar_flat(const std::filesystem::path& archive, const std::filesystem::path& folder,
                     std::uint64_t most_bytes);

}  // namespace fedbench
