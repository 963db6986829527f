// The parsers that take a path.
#include <zip.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <string>

#include "datasets/readers/listing.hpp"
#include "datasets/readers/medmnist.hpp"
#include "datasets/readers/names.hpp"
#include "models/safetensors.hpp"
#include "tests/fuzz/targets.hpp"

namespace fedbench::fuzz {
namespace {

constexpr const char* kFile = "fuzz-input";

void write_file(const char* name, std::string_view bytes) {
  std::ofstream file(name, std::ios::binary);
  require((file << bytes).flush().good(), "the folder is writable");
}

void write_archive(std::string_view arrays) {
  constexpr std::string_view kBetween = "\n--\n";
  zip_t* archive = zip_open(kFile, ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  require(archive != nullptr, "the archive opens");
  for (const char* name : {"train_images.npy", "train_labels.npy", "test_images.npy",
                           "test_labels.npy", "val_images.npy", "val_labels.npy"}) {
    const std::string_view array = arrays.substr(0, arrays.find(kBetween));
    const zip_int64_t index =
        zip_file_add(archive, name, zip_source_buffer(archive, array.data(), array.size(), 0), 0);
    require(zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0, "the array is added");
    if (array.size() == arrays.size()) break;
    arrays.remove_prefix(array.size() + kBetween.size());
  }
  require(zip_close(archive) == 0, "the archive is written");
}

void check_labels(Listing listing) {
  Catalogue& catalogue = listing.catalogue;
  require(listing.class_names.size() == catalogue.samples.size(), "each sample has a class");
  assign_labels(catalogue, listing.class_names);
  for (const Sample& sample : catalogue.samples) {
    require(sample.label < std::ssize(catalogue.classes), "a label is a class");
  }
}

void read_medmnist() {
  const std::vector<Sample> samples = list_medmnist(kFile, Labels::ignored).catalogue.samples;
  for (std::size_t done = 0; done < samples.size();) {
    MedmnistImages images(kFile, samples[done].split);
    require(images.count() > 0, "a listed split has images");
    const Raster& last = images.advance_to(images.count() - 1);
    require(last.pixels.size() == last.height * last.row_bytes(), "an image fills its shape");
    done += images.count();
  }
  check_labels(list_medmnist(kFile, Labels::required));
}

}  // namespace

void npz(std::string_view input) {
  write_file(kFile, input);
  read_medmnist();
}

void npy(std::string_view input) {
  write_archive(input);
  read_medmnist();
}

void safetensors(std::string_view input) {
  write_file(kFile, input);
  SafetensorsFile file(kFile);
  std::map<std::string, std::int64_t> counts;
  for (const auto& [name, entry] : file.entries()) {
    counts[name] =
        std::accumulate(entry.shape.begin(), entry.shape.end(), std::int64_t{1}, std::multiplies());
    // A model is sized from a shape before any tensor is read.
    require(counts[name] <= 8 * std::ssize(input), "a shape fits the file");
  }
  std::size_t total = 0;
  for (const auto& [name, count] : counts) {
    require(std::ssize(file.read(name)) == count, "a tensor fills its shape");
    total += count;
  }
  require(2 * total <= input.size(), "the tensors are no larger than the file");
}

void manifest(std::string_view input) {
  // The reader looks each path up, and none may lead out of this folder.
  std::string text(input);
  std::ranges::replace_if(text, [](char letter) { return letter == '/' || letter == '\\'; }, '_');
  write_file(kFile, text);
  write_file("fuzz-image", "");
  require(!list_manifest(kFile, Labels::ignored).catalogue.samples.empty(), "there are samples");
  check_labels(list_manifest(kFile, Labels::required));
}

}  // namespace fedbench::fuzz
