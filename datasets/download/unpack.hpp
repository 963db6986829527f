// Zip archives to plain files: never links, and never the archive's permissions. Each function
// throws CheckFailed for an archive that is damaged, or that unpacks to over `most_bytes`.
#pragma once

#include <cstdint>
#include <filesystem>

namespace fedbench {

/// Also refuses a member whose path leads out of `folder`.
void unpack_all(const std::filesystem::path& archive, const std::filesystem::path& folder,
                std::uint64_t most_bytes);

/// The member that has the name of `file`, in any of the archive's folders.
void unpack_one(const std::filesystem::path& archive, const std::filesystem::path& file,
                std::uint64_t most_bytes);

}  // namespace fedbench
