// Images in folders, whose levels are a class and perhaps a site, a split and a patient.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/advice.hpp"
#include "datasets/images/image_files.hpp"
#include "datasets/images/listing.hpp"
#include "datasets/names.hpp"

namespace fedbench {
namespace {

/// What a folder in an image's path means. An `unknown` one later becomes the class or is ignored.
enum class Level : std::uint8_t { label, site, split, patient, ignored, unknown };
constexpr std::array<std::string_view, 5> kLevelNames{"class", "site", "split", "patient",
                                                      "ignore"};

struct FolderImage {
  std::string name;
  std::vector<std::string> folders;
  std::vector<Level> levels;  ///< One for each of `folders`.

  [[nodiscard]] std::string at(Level level) const {
    const auto found = std::ranges::find(levels, level);
    return found == levels.end() ? "" : folders[found - levels.begin()];
  }
  [[nodiscard]] bool has(Level level) const { return count(level) > 0; }
  [[nodiscard]] std::ptrdiff_t count(Level level) const {
    return std::ranges::count(levels, level);
  }
};
using FolderImages = std::vector<FolderImage>;

/// Empty for a file that is in no folder.
std::string_view top_folder(std::string_view name) {
  const std::size_t slash = name.find('/');
  return name.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view below_top_folder(std::string_view name) { return name.substr(name.find('/') + 1); }

/// Strips from the sorted `names` the outer folders that unpacking an archive adds, and returns
/// those folders.
std::vector<std::string> enter_wrappers(std::vector<std::string>& names) {
  const auto is_in_a_subfolder = [](const std::string& name) {
    return !top_folder(below_top_folder(name)).empty();
  };
  std::vector<std::string> wrappers;
  while (!top_folder(names.front()).empty() &&
         top_folder(names.front()) == top_folder(names.back()) &&
         !split_named(top_folder(names.front())) && std::ranges::any_of(names, is_in_a_subfolder)) {
    wrappers.emplace_back(top_folder(names.front()));
    for (std::string& name : names) name = std::string(below_top_folder(name));
  }
  return wrappers;
}

/// Kaggle's chest_xray holds a second copy of itself, beside its splits.
void remove_nested_copy(std::vector<std::string>& names, ReadingNotes& notes) {
  const std::vector<std::string> all = names;
  const std::size_t copies = std::erase_if(names, [&all](std::string_view name) {
    const std::string_view below = below_top_folder(name);
    return !split_named(top_folder(name)) && split_named(top_folder(below)) &&
           std::ranges::binary_search(all, below);
  });
  if (copies > 0)
    notes.add(fmt::format("Images left out, as a nested copy of the data: {}.", copies));
}

bool holds_any_images(std::string_view folder) {
  return is_one_of(bare_name(folder), {"images", "image", "img", "imgs", "data", "dataset", "files",
                                       "scans", "raw", "png", "jpg", "jpeg", "dicom", "dcm"});
}

/// How surely a folder names a class: 0 is not at all, and 1 is "0" or "1", which may be a site.
int class_sign(const std::string& folder) {
  if (is_number(folder)) return truth_of(folder) ? 1 : 0;
  return truth_of(folder) || folder.starts_with("0_") ? 4 : 2 * healthiness(folder);
}

void recognise_levels(FolderImage& image, const std::set<std::string>& listed) {
  for (const std::string& folder : image.folders) {
    Level level = Level::unknown;
    if (names_a_patient(folder)) level = Level::patient;
    if (names_a_site(folder)) level = Level::site;
    if (split_within(folder)) level = Level::split;
    if (image.has(level) || listed.contains(canonical_value(folder))) level = Level::unknown;
    if (!image.levels.empty() && folder == *(&folder - 1)) level = Level::ignored;
    image.levels.push_back(level);
  }
}

/// Where an image has several unknown folders, ignores any that holds all images or says "images".
void ignore_idle_folders(FolderImages& images) {
  std::map<std::string, std::size_t> images_in;
  for (const FolderImage& image : images) {
    for (const std::string& folder : std::set(image.folders.begin(), image.folders.end())) {
      ++images_in[folder];
    }
  }
  for (FolderImage& image : images) {
    for (std::size_t at = image.folders.size(); at-- > 0 && image.count(Level::unknown) > 1;) {
      const std::string& folder = image.folders[at];
      if (image.levels[at] != Level::unknown) continue;
      if (holds_any_images(folder) || images_in[folder] == images.size()) {
        image.levels[at] = Level::ignored;
      }
    }
  }
}

/// Takes the unknown folder that is a `listed` class, or else the first, as the class.
void choose_class(FolderImage& image, const std::set<std::string>& listed) {
  std::optional<std::size_t> chosen;
  for (std::size_t at = 0; at < image.folders.size(); ++at) {
    if (image.levels[at] != Level::unknown) continue;
    const bool is_listed = listed.contains(canonical_value(image.folders[at]));
    if (!chosen || is_listed) chosen = at;
    if (is_listed) break;
  }
  if (chosen) image.levels[*chosen] = Level::label;
}

/// Whether the folders that are still unknown are subclasses, such as "viral" and "bacterial". If
/// they are many, or numbered, they may be patients instead.
bool are_subclasses(const FolderImages& images) {
  constexpr std::size_t kMaxKinds = 4;
  std::set<std::string> classes;
  std::set<std::string> kinds;
  for (const FolderImage& image : images) {
    classes.insert(image.at(Level::label));
    for (std::size_t at = 0; at < image.folders.size(); ++at) {
      if (image.levels[at] == Level::unknown) kinds.insert(image.folders[at]);
    }
  }
  return kinds.empty() ||
         (kinds.size() <= kMaxKinds &&
          std::ranges::any_of(classes, [](auto& name) { return class_sign(name) > 1; }) &&
          std::ranges::none_of(kinds, [](const std::string& kind) {
            return class_sign(kind) > 0 || kind.find_first_of("0123456789") != std::string::npos;
          }));
}

/// Advice for an error: each level's first names, and data.levels guessed from the shortest path.
std::string levels_advice(const FolderImages& images, std::span<const std::string> wrappers) {
  constexpr std::size_t kFewestPatients = 5;
  std::vector<Level> levels = std::ranges::min_element(images, {}, [](const FolderImage& image) {
                                return image.folders.size();
                              })->levels;
  std::ranges::replace(levels, Level::label, Level::unknown);
  std::vector<std::set<std::string>> folders(levels.size());
  for (const FolderImage& image : images) {
    for (std::size_t at = 0; at < levels.size(); ++at) folders[at].insert(image.folders[at]);
  }
  std::size_t class_at = 0;
  std::pair best(-1, false);
  for (std::size_t at = 0; at < levels.size(); ++at) {
    const std::pair sign(class_sign(std::ranges::max(folders[at], {}, class_sign)),
                         levels[at] == Level::unknown);
    if (sign > best) std::tie(best, class_at) = std::pair(sign, at);
  }
  levels[class_at] = Level::label;
  const auto most = std::ranges::max_element(folders, {}, &std::set<std::string>::size);
  std::vector<std::string> names(wrappers.size(), "ignore");
  std::string listing;
  for (const std::string& wrapper : wrappers) listing += "\n  " + wrapper;
  for (std::size_t at = 0; at < levels.size(); ++at) {
    Level level = levels[at];
    if (level == Level::unknown) level = at < class_at ? Level::site : Level::ignored;
    if (levels[at] == Level::unknown && at > class_at && &folders[at] == &*most &&
        most->size() >= kFewestPatients)
      level = Level::patient;
    const bool named = std::ranges::count(names, kLevelNames.at(static_cast<int>(level))) > 0;
    names.emplace_back(kLevelNames.at(static_cast<int>(named ? Level::ignored : level)));
    listing += "\n  " + first_few(std::vector(folders[at].begin(), folders[at].end()), 4);
  }
  return fmt::format(
      "Say what each level of folders is (class, site, split, patient or ignore), for instance: "
      "{}\nFrom the top, they have:{}",
      set_list_option("data.levels", names), listing);
}

void infer_levels(FolderImages& images, const ReadingOptions& options,
                  std::span<const std::string> wrappers) {
  std::set<std::string> listed;
  for (const std::string& name : options.classes) listed.insert(canonical_value(name));
  for (FolderImage& image : images) recognise_levels(image, listed);
  ignore_idle_folders(images);
  for (FolderImage& image : images) choose_class(image, listed);

  const auto refuse = [&](const FolderImage& image, std::string_view problem) {
    const bool has_folders =
        std::ranges::none_of(images, [](auto& one) { return one.folders.empty(); });
    throw InputError("{} {}. {}", image.name, problem,
                     has_folders ? levels_advice(images, wrappers)
                                 : "If a table has the labels, give that file as the data");
  };
  const auto is_in = [](Level level) {
    return [level](const FolderImage& image) { return image.has(level); };
  };
  if (const auto loose = std::ranges::find_if_not(images, is_in(Level::label));
      loose != images.end()) {
    refuse(*loose, "is not in a class folder, such as NORMAL/ or PNEUMONIA/");
  }
  for (const Level level : {Level::split, Level::site}) {
    const auto outside = std::ranges::find_if_not(images, is_in(level));
    if (outside == images.end() || std::ranges::none_of(images, is_in(level))) continue;
    refuse(*outside, fmt::format("lies beside the {} folders, not in one",
                                 level == Level::split ? "train, val and test" : "sites'"));
  }
  if (listed.empty() || listed.contains(std::string(kOtherLabels))) {
    if (are_subclasses(images)) return;
    refuse(*std::ranges::find_if(images, is_in(Level::unknown)),
           "is in several folders, and their names do not tell what they are");
  }
}

void apply_levels(FolderImages& images, std::span<const std::string> names) {
  std::vector<Level> levels;
  for (const std::string& given : names) {
    const std::string word = lower_case(given);
    const std::string_view name = word == "label" ? "class"
                                  : is_one_of(word, {"source", "hospital"})
                                      ? "site"
                                      : std::string_view(word);
    const auto level =
        static_cast<Level>(std::ranges::find(kLevelNames, name) - kLevelNames.begin());
    if (level == Level::unknown ||
        (level != Level::ignored && std::ranges::count(levels, level) > 0)) {
      throw InputError(
          "data.levels has {}: each level is one of {}, and only ignore "
          "may come twice",
          excerpt(given), fmt::join(kLevelNames, ", "));
    }
    levels.push_back(level);
  }
  if (std::ranges::count(levels, Level::label) == 0) throw InputError("data.levels has no class");
  for (FolderImage& image : images) {
    image.levels = levels;
    image.levels.resize(image.folders.size(), Level::unknown);
    if (image.folders.size() < levels.size()) {
      throw InputError("{} is not in the {} levels of folders that data.levels names", image.name,
                       levels.size());
    }
    if (image.has(Level::split) && !split_within(image.at(Level::split))) {
      throw InputError("the split of {} is {}, not train, val or test (data.levels)", image.name,
                       excerpt(image.at(Level::split)));
    }
  }
}

/// Refuses a folder with no readable image where a class, a split or a site is expected.
void refuse_lost_folders(std::span<const std::string> imageless, const FolderImages& images,
                         std::size_t wrappers, const ReadingOptions& options, ReadingNotes& notes) {
  std::set<std::string> known;
  std::size_t depth = 0;
  for (const FolderImage& image : images) {
    for (std::size_t at = 0; at < image.folders.size(); ++at) {
      known.insert(canonical_value(image.folders[at]));
      if (image.levels[at] == Level::label) depth = std::max(depth, wrappers + at + 1);
    }
  }
  for (const std::string& name : options.drop_labels) known.insert(canonical_value(name));
  const auto is_no_class = [&known](const std::string& folder) {
    return known.contains(canonical_value(folder)) || holds_any_images(folder) ||
           folder.ends_with(".h5.d") ||
           is_one_of(bare_name(folder),
                     {"docs", "doc", "annotations", "labels", "masks", "metadata", "csv", "results",
                      "scripts", "code", "notebooks", "logs", "models", "reports", "splits",
                      "lostfound"});
  };
  std::vector<std::string> lost = options.drop_labels;
  std::string first;
  for (const std::string& folder : imageless) {
    const std::filesystem::path path = folder;
    if (std::cmp_greater_equal(std::ranges::count(folder, '/'), depth) ||
        is_no_class(path.filename()) ||
        std::ranges::binary_search(imageless, path.parent_path().string())) {
      continue;
    }
    if (first.empty()) first = folder;
    lost.push_back(path.filename());
  }
  if (!first.empty() && options.classes.empty()) {
    throw InputError("the folder {} has no image that fedbench reads. To do without it: {}", first,
                     set_list_option("data.drop_labels", lost));
  }
  if (!imageless.empty()) notes.add(fmt::format("Folders with no image: {}.", imageless.size()));
}

/// Orders images by split, class and the rest of the path. The order does not depend on how the
/// first two are spelt, or on the order of the levels.
auto sort_key(const FolderImage& image) {
  std::string rest;
  for (std::size_t at = 0; at < image.folders.size(); ++at) {
    if (image.levels[at] != Level::label && image.levels[at] != Level::split) {
      rest += image.folders[at] + '/';
    }
  }
  return std::tuple(split_within(image.at(Level::split)).value_or(Split::unspecified),
                    lower_case(image.at(Level::label)),
                    rest + image.name.substr(image.name.rfind('/') + 1), &image);
}

void note_levels(const FolderImages& images, const DatasetIndex& dataset, ReadingNotes& notes) {
  std::set<std::string> sources;
  std::set<std::string> patients;
  for (const Sample& sample : dataset.samples) {
    if (!sample.source.empty()) sources.insert(sample.source);
    if (!sample.patient.empty()) patients.insert(sample.source + '/' + sample.patient);
  }
  if (!sources.empty())
    notes.add(fmt::format("Sites, by their folders: {}.", sources.size()), true);
  if (!patients.empty()) {
    notes.add(fmt::format("Patients, by the names of folders or files: {}.", patients.size()),
              true);
  }
  const std::string split = images.front().at(Level::split);
  if (!split.empty() && !split_named(split)) {
    notes.add(fmt::format("Folders such as {} are the splits.", excerpt(split)), true);
  }
  const auto deeper =
      std::ranges::count_if(images, [](auto& one) { return one.has(Level::unknown); });
  if (deeper > 0) {
    notes.add(
        fmt::format("Images in further folders, which mean nothing (data.levels): {}.", deeper));
  }
}

}  // namespace

DatasetIndex list_class_folders(const std::filesystem::path& folder,
                                const ReadingOptions& options) {
  DatasetIndex dataset{.location = folder};
  std::vector<std::string> named = options.classes;
  named.insert(named.end(), options.positive.begin(), options.positive.end());
  auto [names, imageless] = find_images(folder, named, dataset.notes);
  std::vector<std::string> wrappers;
  if (options.levels.empty()) wrappers = enter_wrappers(names);
  for (const std::string& wrapper : wrappers) {
    dataset.location = std::filesystem::path(dataset.location) / wrapper;
  }
  remove_nested_copy(names, dataset.notes);

  FolderImages images;
  for (std::string& name : names) {
    const std::filesystem::path parent = std::filesystem::path(name).parent_path();
    images.push_back({std::move(name), {parent.begin(), parent.end()}});
  }
  options.levels.empty() ? infer_levels(images, options, wrappers)
                         : apply_levels(images, options.levels);
  refuse_lost_folders(imageless, images, wrappers.size(), options, dataset.notes);

  std::vector<decltype(sort_key(images.front()))> keys(images.size());
  std::ranges::transform(images, keys.begin(), sort_key);
  std::ranges::sort(keys);
  SpeltLabels spelt{.place = [&dataset](std::size_t at) { return dataset.samples[at].name; }};
  for (const auto& [split, label, rest, image] : keys) {
    const std::string patient = image->has(Level::patient)
                                    ? canonical_value(image->at(Level::patient))
                                    : patient_in_path(rest);
    dataset.samples.push_back({.name = image->name,
                               .split = split,
                               .source = canonical_value(image->at(Level::site)),
                               .patient = options.patient == kNoColumn ? "" : patient});
    spelt.values.push_back(image->at(Level::label));
  }
  set_labels(dataset, read_labels(spelt, options, dataset.notes));
  note_levels(images, dataset, dataset.notes);
  return dataset;
}

}  // namespace fedbench
