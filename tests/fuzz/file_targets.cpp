// The parsers that take a path.
#include <zip.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <string>

#include "core/text.hpp"
#include "datasets/images/batches.hpp"
#include "datasets/images/listing.hpp"
#include "datasets/images/medmnist.hpp"
#include "models/compile/lowering.hpp"
#include "models/model_file.hpp"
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

void check_labels(const DatasetIndex& dataset) {
  require(dataset.classes.size() >= 2, "there are two classes");
  for (const Sample& sample : dataset.samples) {
    require(sample.label >= 0 && sample.label < std::ssize(dataset.classes), "a label is a class");
  }
}

void read_medmnist() {
  const std::vector<Sample> samples = list_medmnist(kFile, {}, Labels::ignored).samples;
  const MedmnistImages images(kFile, ".");
  for (const Sample* sample : {&samples.back(), &samples.front()}) {
    const Raster image = images.image(sample->row);
    require(image.pixels.size() == image.height * image.row_bytes(), "an image fills its shape");
  }
  check_labels(list_medmnist(kFile, {.classes = {"*"}}, Labels::required));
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

void idx(std::string_view input) {
  const std::string_view images = input.substr(0, input.find("\n--\n"));
  std::filesystem::create_directory("fuzz-idx");
  for (const std::string prefix : {"fuzz-idx/train", "fuzz-idx/t10k"}) {
    write_file((prefix + "-images-idx3-ubyte").c_str(), images);
    write_file((prefix + "-labels-idx1-ubyte").c_str(),
               input.substr(std::min(images.size() + 4, input.size())));
  }
  const DatasetIndex dataset = list_batches("fuzz-idx", {.classes = {"*"}}, Labels::required);
  check_labels(dataset);
  const Raster image = open_batches("fuzz-idx", ".")->image(dataset.samples.back().row);
  require(image.pixels.size() == image.height * image.row_bytes(), "an image fills its shape");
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

void graph(std::string_view input) {
  const Graph model = build_layers({.input_size = 16, .layers = std::string(input)});
  for (const bool training : {false, true}) {
    Arena arena;
    require(
        !lower(model, {}, {training, 2, Element::float32, 0, true, !training}, {}, arena).empty() &&
            arena.plan() > 0,
        "the graph compiles");
  }
  // Then as a file, with each tensor that it asks for.
  if (model.size > 100'000) return;
  const std::vector<float> zeros(model.size);
  std::vector<NamedTensor> tensors;
  for (const Parameter& tensor : model.parameters) {
    if (tensor.name == "__metadata__") return;
    tensors.push_back({tensor.name, tensor.file_shape, std::span(zeros).first(tensor.count())});
  }
  write_file(kFile, write_safetensors(tensors, {{kGraphKey, model.layers}}));
  require(read_model_file(kFile).classes == 2, "the file has the graph's classes");
}

void manifest(std::string_view input) {
  // The reader looks each path up, and none may lead out of this folder.
  std::string text(input);
  std::ranges::replace_if(text, [](char letter) { return letter == '/' || letter == '\\'; }, '_');
  write_file(kFile, text);
  for (const char* name : {"fuzz-a.png", "fuzz-b.png", "fuzz-c.png"}) write_file(name, "");
  require(!list_manifest(kFile, {}, Labels::ignored).samples.empty(), "there are samples");
  check_labels(list_manifest(kFile, {}, Labels::required));
}

void folders(std::string_view input) {
  const std::filesystem::path root = "fuzz-folder";
  std::filesystem::remove_all(root);
  std::filesystem::create_directory(root);
  for (std::string name : split_at(input, '\n')) {
    // None may lead out of the folder.
    std::ranges::replace_if(name, [](char letter) { return letter == '.' || letter == '\0'; }, '_');
    const std::filesystem::path file = root / ("./" + name + ".png");
    std::error_code too_long;
    std::filesystem::create_directories(file.parent_path(), too_long);
    const std::ofstream made(file);
  }
  check_labels(list_images(root, {}, Labels::required));
}

void image(std::string_view input) {
  Picture picture = decode_picture(input);
  require(picture.deep.empty() || picture.deep.size() == picture.raster.pixels.size(),
          "deep values fill the raster");
  const Raster raster = to_raster(std::move(picture), std::nullopt);
  require(raster.pixels.size() == raster.height * raster.row_bytes() && raster.height > 0 &&
              (raster.channels == 1 || raster.channels == 3),
          "an image fills its shape");
}

}  // namespace fedbench::fuzz
