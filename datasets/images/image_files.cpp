#include "datasets/images/image_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/images/formats/picture.hpp"
#include "datasets/names.hpp"

namespace fedbench {
namespace {

/// Lists everything below a folder, except what is inside hidden folders and thumbnail folders.
struct FolderWalk {
  std::filesystem::directory_options options = std::filesystem::directory_options::none;
  std::size_t most_files = SIZE_MAX;
  std::vector<std::string> files;
  std::vector<std::string> folders;
  std::vector<std::string> dangling;
  int hidden = 0;

  void enter(const std::filesystem::path& folder, const std::string& prefix = "") {
    constexpr int kDeepest = 16;
    if (std::ranges::count(prefix, '/') > kDeepest) {
      throw InputError("{}: folders are nested more than {} deep; is a link circular?",
                       folder.string(), kDeepest);
    }
    for (const auto& entry : std::filesystem::directory_iterator(folder, options)) {
      const std::string name = entry.path().filename().string();
      std::error_code unreachable;
      if (files.size() >= most_files) return;
      if (name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" ||
          is_one_of(lower_case(name), {"thumbnails", "thumbs"})) {
        ++hidden;
      } else if (entry.is_directory(unreachable)) {
        folders.push_back(prefix + name);
        enter(entry.path(), prefix + name + '/');
      } else {
        (unreachable ? dangling : files).push_back(prefix + name);
      }
    }
  }
};

bool is_mask_word(std::string_view word) {
  return is_one_of(
      word, {"mask", "masks", "segmentation", "segmentations", "groundtruth", "superpixels"});
}

/// These words end other names too, so they mark a mask only if its image exists as well.
bool is_weak_mask_word(std::string_view word) {
  return is_one_of(word, {"gt", "seg", "label", "labels", "anno", "annotation", "annotations"});
}

/// Whether a file is a segmentation mask. `stems` has the words of each image's file stem.
bool is_mask(const std::filesystem::path& name, const std::set<std::vector<std::string>>& stems,
             std::span<const std::string> classes) {
  for (const std::filesystem::path& folder : name.parent_path()) {
    std::vector<std::string> words = name_words(folder.native());
    if (words.size() > 1 && is_one_of(words.back(), {"images", "imgs", "png"})) words.pop_back();
    if (words.empty()) continue;
    if (std::ranges::count(classes, canonical_value(folder.native()), canonical_value) > 0) {
      if (std::ranges::any_of(words, is_mask_word)) return false;
    } else if (is_mask_word(words.back()) || bare_name(folder.native()).ends_with("groundtruth") ||
               (words.size() == 1 && is_weak_mask_word(words.back()) &&
                stems.contains(name_words(name.stem().native())))) {
      return true;
    }
  }
  std::vector<std::string> words = name_words(name.stem().native());
  if (std::ranges::any_of(words, is_mask_word)) return true;
  if (words.size() < 2 || !is_weak_mask_word(words.back())) return false;
  words.pop_back();
  return stems.contains(words);
}

/// Removes the masks and returns how many. If all files look like masks, they are the data.
std::size_t remove_masks(std::vector<std::string>& names, std::span<const std::string> classes) {
  std::set<std::vector<std::string>> stems;
  for (const std::filesystem::path name : names) {
    const auto is_weak_folder = [](const std::filesystem::path& folder) {
      return is_weak_mask_word(lower_case(folder.native()));
    };
    const std::filesystem::path parent = name.parent_path();
    if (std::none_of(parent.begin(), parent.end(), is_weak_folder)) {
      stems.insert(name_words(name.stem().native()));
    }
  }
  const auto masked = [&](const std::string& name) { return is_mask(name, stems, classes); };
  return std::ranges::all_of(names, masked) ? 0 : std::erase_if(names, masked);
}

void note_other_files(const std::map<std::string, int>& by_extension, int hidden,
                      ReadingNotes& notes) {
  constexpr std::size_t kMaxKinds = 10;
  std::vector<std::string> parts;
  parts.reserve(by_extension.size() + 1);
  for (const auto& [extension, count] : by_extension) {
    parts.push_back(fmt::format("{} {}", count, extension));
  }
  if (hidden > 0) parts.push_back(fmt::format("{} hidden", hidden));
  if (parts.empty()) return;
  notes.add(fmt::format("Files left out, as no images: {}.", first_few(parts, kMaxKinds)));
}

}  // namespace

bool has_image_extension(const std::filesystem::path& path) {
  // Formats that we cannot decode are here so that they are refused, and not merely counted.
  return is_one_of(
      lower_case(path.extension().string()),
      {".jpg",   ".jpeg", ".jpe", ".jfif", ".png", ".bmp",  ".tif",  ".tiff", ".webp", ".dcm",
       ".dicom", ".pgm",  ".ppm", ".pnm",  ".gif", ".heic", ".heif", ".avif", ".jp2",  ".jxl"});
}

bool is_image_file(const std::filesystem::path& path) {
  if (has_image_extension(path)) return true;
  // Reading from a pipe would wait. A DICOMDIR is a scanner's index.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || path.filename() == "DICOMDIR" ||
      is_one_of(lower_case(path.extension().string()), {".csv", ".tsv", ".txt"})) {
    return false;
  }
  std::array<char, kSignatureBytes> start{};
  std::ifstream file(path, std::ios::binary);
  if (!file) return true;  // The scan then reports it as unreadable.
  return starts_as_image(
      {start.data(), static_cast<std::size_t>(file.read(start.data(), start.size()).gcount())});
}

FoundImages find_images(const std::filesystem::path& folder, std::span<const std::string> classes,
                        ReadingNotes& notes) {
  constexpr std::size_t kLongestExtension = 6;
  FolderWalk walk;
  walk.enter(folder);
  if (!walk.dangling.empty()) {
    std::ranges::sort(walk.dangling);
    throw InputError("mend or remove these links, which lead nowhere: " +
                     first_few(walk.dangling, 20));
  }
  FoundImages found;
  std::map<std::string, int> others;
  std::set<std::string> imageless(walk.folders.begin(), walk.folders.end());
  int unusual = 0;
  for (std::string& name : walk.files) {
    const std::string extension = lower_case(std::filesystem::path(name).extension().native());
    if (!is_image_file(folder / name)) {
      // A long extension is more likely a part of the name.
      ++others[extension.empty() || extension.size() > kLongestExtension ? "other" : extension];
      continue;
    }
    for (std::size_t end = 0; (end = name.find('/', end + 1)) != std::string::npos;) {
      imageless.erase(name.substr(0, end));
    }
    unusual += has_image_extension(name) ? 0 : 1;
    found.images.push_back(std::move(name));
  }
  if (found.images.empty()) {
    throw InputError("no JPEG, PNG, DICOM, TIFF, BMP, WebP or PNM images are in this folder");
  }
  std::ranges::sort(found.images);
  found.imageless.assign(imageless.begin(), imageless.end());
  note_other_files(others, walk.hidden, notes);
  if (unusual > 0) notes.add(fmt::format("Images known by their content: {}.", unusual), true);
  if (const std::size_t masks = remove_masks(found.images, classes); masks > 0) {
    notes.add(fmt::format("Images left out, as masks by their names: {}.", masks), true);
  }
  return found;
}

ImageFinder::ImageFinder(const std::filesystem::path& folder, std::size_t most_files)
    : folder_(folder.empty() ? "." : folder),
      own_name_(std::filesystem::canonical(folder_).filename()),
      most_files_(most_files) {}

std::vector<std::string> ImageFinder::find(std::string cell) {
  std::ranges::replace(cell, '\\', '/');
  std::error_code absent;
  if (std::filesystem::is_regular_file(folder_ / cell, absent)) return {cell};
  // As in CheXpert, the paths may start above the folder that holds the manifest.
  const std::string own = '/' + own_name_ + '/';
  if (const std::size_t at = ('/' + cell).find(own); at != std::string::npos) {
    const std::string below = cell.substr(at + own.size() - 1);
    if (std::filesystem::is_regular_file(folder_ / below, absent)) return {below};
  }
  if (!listed_) list();
  std::vector<std::string> found;
  if (const auto entry = named_.find(canonical_value(cell)); entry != named_.end()) {
    for (const std::size_t index : entry->second) found.push_back(names_[index]);
  }
  return found;
}

void ImageFinder::list() {
  listed_ = true;
  FolderWalk walk{std::filesystem::directory_options::skip_permission_denied, most_files_};
  walk.enter(folder_);
  names_ = std::move(walk.files);
  std::erase_if(names_, [](const std::filesystem::path& name) {
    // Scanners give DICOM files no extension, or a UID, whose last number looks like one.
    const std::string extension = name.extension();
    return !has_image_extension(name) &&
           extension.find_first_not_of(".0123456789") != std::string::npos;
  });
  std::ranges::sort(names_);
  remove_masks(names_, {});
  for (std::size_t index = 0; index < names_.size(); ++index) {
    std::filesystem::path name = names_[index];
    std::set<std::string> keys{name.filename()};
    if (has_image_extension(name)) keys.insert({name.stem(), name.replace_extension()});
    for (const std::string& key : keys) {
      std::vector<std::size_t>& files = named_[canonical_value(key)];
      if (files.size() < 2) files.push_back(index);
    }
  }
}

}  // namespace fedbench
