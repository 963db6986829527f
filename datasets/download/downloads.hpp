// The public data and weights that `fedbench data fetch` knows, and the cache that holds them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fedbench {

/// The name that fetches all the pretrained weights at once, and their folder in the cache.
inline constexpr std::string_view kImageNetWeights = "imagenet";

enum class Packing : std::uint8_t {
  plain,
  whole_zip,    ///< Unpacks to the folder `target`.
  zip_member,   ///< Only the member named as `target` is kept, and `sha256` is that member's.
  flat_tar,     ///< A .tar.gz, whose files go straight into the folder `target`.
  folder,       ///< The `parts`, in the folder `target`.
  heart_table,  ///< The `parts`, made into the table `target` by heart_table.hpp.
};

struct Download {
  std::string name;
  std::string summary;
  std::string address;
  std::string file;    ///< The file's name on a mirror, or as a copy made by hand.
  std::string target;  ///< The resulting file or folder, relative to the cache folder.
  Packing packing = Packing::plain;
  /// With neither hash and no parts, it is weights, which must load as the model `name`.
  std::string sha256;
  std::string md5;          ///< Where the publisher gives nothing better.
  std::uint64_t bytes = 0;  ///< Approximate. Over twice this is refused, packed or unpacked.
  std::string credit;
  std::string licence;
  std::vector<Download> parts;  ///< Plain files, each with its own address and hash.

  [[nodiscard]] bool is_weights() const { return target.starts_with(kImageNetWeights); }
  /// What is downloaded: the parts, or else itself.
  [[nodiscard]] std::span<const Download> files() const {
    return parts.empty() ? std::span(this, 1) : std::span(parts);
  }
};

std::span<const Download> downloads();
/// The download of that name, or all the weights. Throws InputError, listing the names, if unknown.
std::vector<Download> downloads_named(std::string_view name);

/// $FEDBENCH_CACHE, or fedbench/ in $XDG_CACHE_HOME or ~/.cache. It is absolute, and may not exist.
std::filesystem::path cache_folder();

/// Returns `given`, unless there is no such path and it is the name of a data set or
/// kImageNetWeights: then its path in the cache. Throws InputError if it has not been fetched.
std::filesystem::path path_or_fetched(const std::filesystem::path& given);

}  // namespace fedbench
