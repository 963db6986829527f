// Finds the image files below a folder. An image's name is its path relative to that folder.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "datasets/reading.hpp"

namespace fedbench {

bool has_image_extension(const std::filesystem::path& path);
/// Decides by the file's extension or, failing that, its first bytes.
bool is_image_file(const std::filesystem::path& path);

struct FoundImages {
  std::vector<std::string> images;     ///< Sorted, and without masks.
  std::vector<std::string> imageless;  ///< The folders with no image or mask at any depth.
};

/// Lists the images, and counts in `notes` the files that it skips. A folder named in `classes` is
/// never taken for masks. Throws InputError if there is no image, or a link is dangling.
FoundImages find_images(const std::filesystem::path& folder, std::span<const std::string> classes,
                        ReadingNotes& notes);

/// Finds the files that a manifest's cells stand for.
class ImageFinder {
 public:
  /// The folder is listed only when a cell is not a path, and then up to `most_files` files.
  explicit ImageFinder(const std::filesystem::path& folder, std::size_t most_files = SIZE_MAX);

  /// The name of the file at the path `cell`; else those of up to two files with that name or id.
  std::vector<std::string> find(std::string cell);

 private:
  void list();

  std::filesystem::path folder_;
  std::string own_name_;
  std::size_t most_files_;
  bool listed_ = false;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::vector<std::size_t>> named_;
};

}  // namespace fedbench
