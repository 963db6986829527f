#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "cli/data/inspection.hpp"
#include "core/text_table.hpp"

namespace fedbench {
namespace {

/// A row for each value of `place_of`, and a column for each class.
template <class Place>
std::string counts_by(const DatasetIndex& dataset, const std::string& title,
                      const Place& place_of) {
  using Key = decltype(place_of(dataset.samples.front()));
  std::map<Key, std::vector<int>> counts;
  for (const Sample& sample : dataset.samples) {
    auto& row = counts.try_emplace(place_of(sample), dataset.classes.size() + 1).first->second;
    ++row[sample.label];
    ++row.back();
  }
  std::vector<TextRow> rows{{title}};
  rows[0].insert(rows[0].end(), dataset.classes.begin(), dataset.classes.end());
  rows[0].emplace_back("all");
  for (const auto& [place, row] : counts) {
    rows.push_back({place.second});
    for (const int count : row) rows.back().push_back(fmt::to_string(count));
  }
  return '\n' + align_columns(rows);
}

std::string counts_text(const DatasetIndex& dataset) {
  std::string text = counts_by(dataset, "split", [](const Sample& sample) {
    constexpr std::array kNames{"train", "val", "test", "(none)"};
    return std::pair(sample.split, kNames.at(static_cast<std::size_t>(sample.split)));
  });
  if (std::ranges::all_of(dataset.samples, &std::string::empty, &Sample::source)) return text;
  return text + counts_by(dataset, "source", [](const Sample& sample) {
           return std::pair(sample.source.empty(),
                            sample.source.empty() ? "(none)" : sample.source);
         });
}

std::string sizes_text(std::span<const ImageFacts> facts) {
  std::map<std::pair<int, int>, int> sizes;
  for (const ImageFacts& image : facts) ++sizes[{image.width, image.height}];
  const auto by_area = [](const auto& size) { return size.first.first * size.first.second; };
  const auto named = [](const auto& size) {
    return fmt::format("{} x {}", size.first.first, size.first.second);
  };
  if (sizes.size() == 1) return "all " + named(*sizes.begin());
  const auto commonest =
      std::ranges::max_element(sizes, {}, [](const auto& size) { return size.second; });
  const auto [smallest, largest] = std::ranges::minmax_element(sizes, {}, by_area);
  return fmt::format("{} sizes, from {} to {}; {} of {}", sizes.size(), named(*smallest),
                     named(*largest), commonest->second, named(*commonest));
}

/// Counts the gaps in each optional column that some rows fill.
std::string missing_text(const std::vector<Sample>& samples) {
  std::vector<std::string> gaps;
  const auto add = [&](std::string_view column, std::ptrdiff_t missing) {
    if (missing > 0 && missing < std::ssize(samples)) {
      gaps.push_back(fmt::format("{} {}", column, missing));
    }
  };
  add("split", std::ranges::count(samples, Split::unspecified, &Sample::split));
  add("source", std::ranges::count(samples, "", &Sample::source));
  add("patient", std::ranges::count(samples, "", &Sample::patient));
  add("quality", std::ranges::count(samples, "", &Sample::quality));
  add("quality_score", std::ranges::count(samples, "", &Sample::quality_score));
  return gaps.empty() ? "none" : fmt::format("{}", fmt::join(gaps, ", "));
}

/// Whether some of these are test images and some are not.
bool leaks_into_test(const DatasetIndex& dataset, const SampleIndices& set) {
  const auto tested = std::ranges::count(
      set, Split::test, [&](std::int32_t at) { return dataset.samples[at].split; });
  return tested > 0 && tested < std::ssize(set);
}

std::string patients_text(const DatasetIndex& dataset) {
  std::map<std::string_view, SampleIndices> patients;
  for (std::int32_t index = 0; index < std::ssize(dataset.samples); ++index) {
    const Sample& sample = dataset.samples[index];
    if (!sample.patient.empty()) patients[sample.patient].push_back(index);
  }
  if (patients.empty()) return "not given";
  return fmt::format("{}, of whom {} in both training and test", patients.size(),
                     std::ranges::count_if(patients, [&](const auto& patient) {
                       return leaks_into_test(dataset, patient.second);
                     }));
}

/// The sets of two or more images with the same pixels.
std::vector<SampleIndices> identical_images(std::span<const ImageFacts> facts) {
  std::map<std::string_view, SampleIndices> by_pixels;
  for (std::int32_t index = 0; index < std::ssize(facts); ++index) {
    by_pixels[facts[index].pixels].push_back(index);
  }
  std::vector<SampleIndices> sets;
  for (auto& [hash, samples] : by_pixels) {
    if (samples.size() > 1) sets.push_back(std::move(samples));
  }
  std::ranges::sort(sets);
  return sets;
}

std::string duplicates_text(const DatasetIndex& dataset, const std::vector<SampleIndices>& sets) {
  if (sets.empty()) return "none";
  std::size_t copies = 0;
  int leaking = 0;
  int conflicting = 0;
  for (const SampleIndices& set : sets) {
    std::set<std::int32_t> labels;
    for (const std::int32_t index : set) labels.insert(dataset.samples[index].label);
    copies += set.size() - 1;
    leaking += leaks_into_test(dataset, set) ? 1 : 0;
    conflicting += labels.size() > 1 ? 1 : 0;
  }
  return fmt::format("{}; sets: {}, in both training and test: {}, with different labels: {}",
                     copies, sets.size(), leaking, conflicting);
}

std::string identical_text(const DatasetIndex& dataset, const std::vector<SampleIndices>& sets) {
  constexpr std::size_t kMaxSets = 10;
  constexpr std::size_t kMaxNames = 4;
  std::string text = sets.empty() ? "" : "\nImages with the same pixels\n";
  for (const SampleIndices& set : std::span(sets).first(std::min(sets.size(), kMaxSets))) {
    std::vector<std::string_view> names;
    for (const std::int32_t index : std::span(set).first(std::min(set.size(), kMaxNames))) {
      names.emplace_back(dataset.samples[index].name);
    }
    if (set.size() > kMaxNames) names.emplace_back("...");
    text += fmt::format("  {}\n", fmt::join(names, " = "));
  }
  if (sets.size() > kMaxSets) text += fmt::format("  and {} more\n", sets.size() - kMaxSets);
  return text;
}

}  // namespace

std::string images_text(const ImageScan& scan) {
  const DatasetIndex& dataset = scan.dataset;
  const std::vector<SampleIndices> identical = identical_images(scan.facts);
  const std::vector<std::string>& classes = dataset.classes;
  return align_columns(
             {{"images", fmt::to_string(dataset.samples.size())},
              {"classes", classes.size() == 2 ? fmt::format("2; positive is {}", classes[1])
                                              : fmt::to_string(classes.size())},
              {"colour", dataset.channels == 1 ? "no" : "yes"},
              {"width x height", sizes_text(scan.facts)},
              {"patients", patients_text(dataset)},
              {"missing cells", missing_text(dataset.samples)},
              {"duplicates", duplicates_text(dataset, identical)},
              {"checksum", dataset.checksum}},
             2) +
         counts_text(dataset) + identical_text(dataset, identical) +
         fmt::format("\n{}\n", fmt::join(dataset.notes.sentences, "\n"));
}

}  // namespace fedbench
