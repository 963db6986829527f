// Images in folders: [wrapper/...][split/]class/.../image, or class/split/.../image.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "datasets/dicom.hpp"
#include "datasets/readers/listing.hpp"
#include "datasets/readers/names.hpp"
#include "datasets/readers/text.hpp"
#include "kernels/error.hpp"

namespace fedbench {
namespace {

void collect_images(const std::filesystem::path& folder, const std::string& prefix,
                    std::vector<std::string>& names) {
  constexpr int max_depth = 16;
  if (std::ranges::count(prefix, '/') > max_depth) {
    throw InputError(fmt::format("{}: folders are nested more than {} deep; is a link circular?",
                                 folder.string(), max_depth));
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (entry.is_directory()) {
      collect_images(entry.path(), prefix + name + '/', names);
    } else if (has_image_extension(name)) {
      names.push_back(prefix + name);
    }
  }
}

/// Scanners give DICOM files names such as IM0001, with no extension.
[[noreturn]] void refuse_imageless(const std::filesystem::path& folder) {
  constexpr int kMostOpened = 100;
  std::filesystem::recursive_directory_iterator entry(
      folder, std::filesystem::directory_options::skip_permission_denied);
  for (int opened = 0; opened < kMostOpened && entry != end(entry); ++entry) {
    opened += entry->is_directory() ? 0 : 1;
    refuse_dicom(entry->path());
  }
  throw InputError(folder.string() + ": no JPEG or PNG images in this folder");
}

/// Empty for a file that is in no folder.
std::string_view top_folder(std::string_view name) {
  const std::size_t slash = name.find('/');
  return name.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view below_top_folder(std::string_view name) { return name.substr(name.find('/') + 1); }

/// Steps into the folders that unpacking an archive puts around the data. `names` are sorted.
void enter_wrappers(std::filesystem::path& folder, std::vector<std::string>& names) {
  const auto is_in_a_subfolder = [](const std::string& name) {
    return !top_folder(below_top_folder(name)).empty();
  };
  while (top_folder(names.front()) == top_folder(names.back()) &&
         !split_named(top_folder(names.front())) && std::ranges::any_of(names, is_in_a_subfolder)) {
    folder /= top_folder(names.front());
    for (std::string& name : names) name = std::string(below_top_folder(name));
  }
}

struct FolderImage {
  Split split = Split::unspecified;
  std::string class_name;
  std::string within_class;
  std::string name;
};

/// The class name is empty if the path has none.
FolderImage interpret_path(const std::string& name) {
  FolderImage image{.name = name};
  std::string_view rest = name;
  const auto take_split = [&] {
    const std::optional<Split> split = split_named(top_folder(rest));
    if (!split || image.split != Split::unspecified) return;
    image.split = *split;
    rest = below_top_folder(rest);
  };
  take_split();
  image.class_name = top_folder(rest);
  rest = below_top_folder(rest);
  take_split();
  image.within_class = rest;
  return image;
}

std::vector<FolderImage> interpret_paths(const std::filesystem::path& folder,
                                         const std::vector<std::string>& names) {
  const auto is_in_a_split = [](std::string_view name) {
    return split_named(top_folder(name)).has_value();
  };
  const bool splits_on_top = std::ranges::any_of(names, is_in_a_split);
  std::vector<FolderImage> images;
  for (const std::string& name : names) {
    if (splits_on_top && !is_in_a_split(name)) {
      // Kaggle's chest_xray holds a second copy of itself.
      if (std::ranges::binary_search(names, below_top_folder(name))) continue;
      throw InputError(fmt::format("{} lies beside the train, val and test folders, not in one",
                                   (folder / name).string()));
    }
    images.push_back(interpret_path(name));
    if (images.back().class_name.empty()) {
      refuse_dicom(folder / name);
      throw InputError(fmt::format("{} is not in a class folder, such as NORMAL/ or PNEUMONIA/",
                                   (folder / name).string()));
    }
  }
  return images;
}

}  // namespace

bool has_image_extension(const std::filesystem::path& path) {
  // Formats that we cannot decode are here so that they are named, and not silently left out.
  return is_one_of(lower_case(path.extension().string()),
                   {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff",
                    ".webp", ".heic", ".dcm"});
}

std::vector<std::string> list_image_files(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  collect_images(folder, "", names);
  if (names.empty()) refuse_imageless(folder);
  std::ranges::sort(names);
  return names;
}

Listing list_class_folders(const std::filesystem::path& folder) {
  std::vector<std::string> names = list_image_files(folder);
  std::filesystem::path root = folder;
  enter_wrappers(root, names);
  std::vector<FolderImage> images = interpret_paths(root, names);
  // An order that the spelling of the folders cannot change.
  std::ranges::stable_sort(images, {}, [](const FolderImage& image) {
    return std::tuple(image.split, lower_case(image.class_name),
                      std::string_view(image.within_class));
  });
  Listing listing{.catalogue = {.location = root.string()}};
  for (const FolderImage& image : images) {
    listing.catalogue.samples.push_back({.name = image.name, .split = image.split});
    listing.class_names.push_back(image.class_name);
  }
  return listing;
}

}  // namespace fedbench
