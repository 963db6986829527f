// The image files below a folder. Their names are their paths from it.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "datasets/reading.hpp"

namespace fedbench {

bool has_image_extension(const std::filesystem::path& path);
/// By its extension or, failing that, its first bytes.
bool is_image_file(const std::filesystem::path& path);

struct FoundImages {
  std::vector<std::string> images;     ///< Sorted, and without masks.
  std::vector<std::string> imageless;  ///< The folders with no image or mask at any depth.
};

/// It counts in `notes` whatever it passes over. A folder named in `classes` holds no masks. Throws
/// InputError if there is no image, or a link leads nowhere.
FoundImages find_images(const std::filesystem::path& folder, std::span<const std::string> classes,
                        ReadingNotes& notes);

/// Finds the files that a manifest's cells stand for.
class ImageFinder {
 public:
  /// It lists the folder only when a cell is no path, and then at most `most_files` of it.
  explicit ImageFinder(const std::filesystem::path& folder, std::size_t most_files = SIZE_MAX);

  /// The name of the file at that path; else, of up to two files that have that name or id.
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
