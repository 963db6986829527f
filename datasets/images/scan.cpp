#include "datasets/images/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <unordered_map>

#include "core/error.hpp"
#include "core/sha256.hpp"
#include "datasets/advice.hpp"
#include "datasets/images/batches.hpp"
#include "datasets/images/images.hpp"
#include "datasets/images/medmnist.hpp"
#include "datasets/names.hpp"
#include "datasets/partition/groups.hpp"
#include "datasets/tables/sheet.hpp"

namespace fedbench {
namespace {

ImageFacts examine_image(const DatasetIndex& dataset, std::int32_t index) try {
  auto [picture, digest] = read_image(dataset, index);
  ImageFacts facts{
      .digest = std::move(digest),
      .patient = is_missing_cell(picture.patient) ? "" : canonical_value(picture.patient),
      .turned = picture.orientation > 1 && picture.orientation <= 8};
  if (!picture.deep.empty()) facts.deep = DeepValues::of(picture.deep);
  // Hash before converting to 8 bits, which could make two different deep images equal.
  const std::string deep_hash = Sha256().add(std::as_bytes(std::span(picture.deep))).finish();
  Raster raster = to_raster(std::move(picture), std::nullopt);
  facts.width = raster.width;
  facts.height = raster.height;
  facts.colour = has_colour(raster);
  facts.pixels = facts.deep
                     ? deep_hash
                     : hash_of_pixels(with_channels(std::move(raster), facts.colour ? 3 : 1));
  return facts;
} catch (const InputError& error) {
  return {.problem = image_problem(dataset, index, error.what())};
}

void refuse_unreadable(std::span<const ImageFacts> facts) {
  constexpr std::size_t kMaxListed = 20;
  std::vector<std::string> problems;
  for (const ImageFacts& image : facts) {
    if (!image.problem.empty()) problems.push_back(image.problem);
  }
  if (problems.empty()) return;
  throw InputError("{} image{} cannot be read:\n  {}", problems.size(),
                   problems.size() == 1 ? "" : "s", first_few(problems, kMaxListed, "\n  "));
}

/// The narrowest range that holds all the deep images, if there are any.
std::optional<PixelRange> shared_range(std::span<const ImageFacts> facts) {
  constexpr float kNearlyBlack = 16;
  DeepValues all;
  std::vector<float> tops;
  for (const ImageFacts& image : facts) {
    if (!image.deep) continue;
    all.lowest = std::min(all.lowest, image.deep->lowest);
    all.whole &= image.deep->whole;
    tops.push_back(image.deep->highest_unmarked);
  }
  if (tops.empty()) return std::nullopt;
  std::ranges::sort(tops);
  const PixelRange range = all.range_up_to(tops.back());
  const PixelRange usual = all.range_up_to(tops[tops.size() / 2]);
  if ((usual.high - usual.low) * kNearlyBlack >= range.high - range.low) return range;
  throw InputError(
      "most of the deep images stay below {}, but some reach {}, and on one scale the others would "
      "be nearly black. Name the values of black and white, for instance: --set "
      "data.pixel_range={},{}",
      usual.high, tops.back(), usual.low, usual.high);
}

/// Whether an image's own range is not the shared one.
bool is_rescaled(const DatasetIndex& dataset, const ImageFacts& image) {
  return image.deep && image.deep->range_up_to(image.deep->highest) != dataset.pixel_range;
}

void group_images(DatasetIndex& dataset, std::span<const ImageFacts> facts,
                  const ReadingOptions& options) {
  std::vector<std::string> pixels;
  std::unordered_map<std::string_view, std::string_view> file_of_pixels;
  int recoded = 0;
  int from_files = 0;
  // A patient from a path or manifest is also grouped by DICOM's PatientID, unless all share one.
  std::vector<std::string> second_ids(facts.size());
  const bool ids_count = options.patient.empty() && std::ranges::any_of(facts, [&](auto& image) {
                           return image.patient != facts.front().patient;
                         });
  for (std::size_t index = 0; index < facts.size(); ++index) {
    const ImageFacts& image = facts[index];
    pixels.push_back(image.pixels);
    if (file_of_pixels.try_emplace(image.pixels, image.digest).first->second != image.digest) {
      ++recoded;
    }
    std::string& patient = dataset.samples[index].patient;
    if (ids_count && !patient.empty() && patient != image.patient)
      second_ids[index] = image.patient;
    if (!patient.empty() || image.patient.empty() || options.patient == kNoColumn) continue;
    patient = image.patient;
    ++from_files;
  }
  if (from_files > 0) {
    dataset.notes.add(fmt::format("Images whose patient is their PatientID: {}.", from_files));
  }
  group_samples(dataset.samples, pixels, "images", options, dataset.notes, std::move(second_ids));
  if (recoded > 0) {
    dataset.notes.add(fmt::format("Copies with the same pixels in other bytes: {}.", recoded),
                      true);
  }
}

void note_pixels(DatasetIndex& dataset, std::span<const ImageFacts> facts) {
  if (const auto turned = std::ranges::count(facts, true, &ImageFacts::turned); turned > 0) {
    dataset.notes.add(fmt::format("Images turned upright, as their EXIF says: {}.", turned), true);
  }
  const auto deep =
      std::ranges::count_if(facts, [](auto& image) { return image.deep.has_value(); });
  if (deep == 0 || !dataset.pixel_range) return;
  dataset.notes.add(
      fmt::format(
          "Deep images: {}. In all of them, {} is black and {} is white (data.pixel_range).", deep,
          dataset.pixel_range->low, dataset.pixel_range->high),
      std::ranges::any_of(facts, [&](auto& image) { return is_rescaled(dataset, image); }));
}

/// Hashes a line for each image, and further lines only for what applies to it, so that the
/// checksums in older records stay valid.
void set_checksum(DatasetIndex& dataset, std::span<const ImageFacts> facts) {
  Sha256 checksum;
  int at_two_sources = 0;
  for (std::size_t index = 0; index < facts.size(); ++index) {
    const Sample& sample = dataset.samples[index];
    checksum.add(fmt::format("{} {} {} {} {}\n", sample.digest, sample.label,
                             static_cast<int>(sample.split), sample.group, sample.source));
    if (!sample.quality.empty() || !sample.quality_score.empty()) {
      checksum.add(fmt::format("quality {} {}\n", sample.quality, sample.quality_score));
    }
    if (facts[index].turned) checksum.add("turned\n");
    if (dataset.pixel_range && is_rescaled(dataset, facts[index])) {
      checksum.add(
          fmt::format("range {} {}\n", dataset.pixel_range->low, dataset.pixel_range->high));
    }
    if (sample.source != dataset.samples[sample.group].source && !dataset.classes.empty()) {
      checksum.add("shared\n");
      ++at_two_sources;
    }
  }
  dataset.checksum = checksum.finish();
  if (at_two_sources == 0) return;
  dataset.notes.add(
      fmt::format("Images that a copy or a patient ties to another source: {}. Where sources are "
                  "clients, no client holds them out.",
                  at_two_sources),
      true);
}

}  // namespace

std::vector<ImageFacts> examine_images(DatasetIndex& dataset, std::size_t first, std::size_t end,
                                       int threads, const std::filesystem::path& scratch) {
  if (dataset.in_arrays()) {
    try {
      dataset.arrays = dataset.storage == SampleFormat::npz
                           ? std::make_shared<MedmnistImages>(dataset.location, scratch)
                           : open_batches(dataset.location, scratch);
    } catch (const InputError& error) {
      if (dataset.reader.empty()) throw;
      throw InputError("{} ({})", error.what(), dataset.reader);
    }
  }
  std::vector<ImageFacts> facts(end - first);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t at = 0; (at = next++) < facts.size();) {
      facts[at] = examine_image(dataset, static_cast<std::int32_t>(first + at));
    }
  };
  std::vector<std::future<void>> helpers(std::clamp<std::size_t>(facts.size(), 1, threads) - 1);
  for (auto& helper : helpers) helper = std::async(std::launch::async, work);
  work();
  for (auto& helper : helpers) helper.get();
  return facts;
}

void complete_index(DatasetIndex& dataset, std::span<const ImageFacts> facts,
                    const ReadingOptions& options) {
  refuse_unreadable(facts);
  for (std::size_t index = 0; index < facts.size(); ++index) {
    dataset.samples[index].digest = facts[index].digest;
    if (facts[index].colour) dataset.channels = 3;
  }
  dataset.pixel_range = options.pixel_range;
  // A prediction must not depend on which other images are asked about.
  if (!dataset.classes.empty()) {
    if (!dataset.pixel_range) dataset.pixel_range = shared_range(facts);
    group_images(dataset, facts, options);
  }
  note_pixels(dataset, facts);
  set_checksum(dataset, facts);
}

ImageScan scan_images(const std::filesystem::path& path, const ReadingOptions& options,
                      Labels labels) {
  // The scan may well run on a shared login node.
  constexpr unsigned kMaxThreads = 8;
  ImageScan scan{list_images(path, options, labels)};
  const unsigned threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads);
  std::error_code absent;
  scan.facts =
      examine_images(scan.dataset, 0, scan.dataset.samples.size(), static_cast<int>(threads),
                     std::filesystem::temp_directory_path(absent));
  complete_index(scan.dataset, scan.facts, options);
  return scan;
}

}  // namespace fedbench
