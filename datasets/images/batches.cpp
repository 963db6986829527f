#include "datasets/images/batches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/text.hpp"
#include "datasets/gzip_file.hpp"
#include "datasets/images/listing.hpp"

namespace fedbench {
namespace {

constexpr std::string_view kFashionClasses =
    "T-shirt/top;Trouser;Pullover;Dress;Coat;Sandal;Shirt;Sneaker;Bag;Ankle boot";
constexpr std::string_view kCifarClasses =
    "airplane;automobile;bird;cat;deer;dog;frog;horse;ship;truck";
constexpr std::uint64_t kIdxHeaderBytes = 16;
/// A CIFAR-10 record is a label and then three planes: red, green and blue.
constexpr int kCifarSide = 32;
constexpr std::size_t kCifarPlane = std::size_t{kCifarSide} * kCifarSide;
constexpr std::size_t kCifarRecord = 1 + 3 * kCifarPlane;

/// One file of images.
struct ImageBatch {
  std::filesystem::path file;
  std::filesystem::path label_file;  ///< Empty for CIFAR-10.
  Split split = Split::train;
  std::int64_t count = 0;
  Raster blank;

  [[nodiscard]] bool is_cifar() const { return label_file.empty(); }
};

/// Such as train-images-idx3-ubyte. Some copies have a dot before "idx".
std::filesystem::path idx_path(const std::filesystem::path& folder, std::string_view name,
                               int dimensions) {
  for (const std::string_view ending : {"", ".gz"}) {
    for (const char joint : {'-', '.'}) {
      auto file = folder / fmt::format("{}{}idx{}-ubyte{}", name, joint, dimensions, ending);
      if (std::filesystem::is_regular_file(file)) return file;
    }
  }
  return folder / fmt::format("{}-idx{}-ubyte.gz", name, dimensions);
}

/// Reads an IDX header: 0, 0, 8 for bytes, the number of dimensions, and a big-endian size of each.
std::vector<std::int64_t> read_idx_shape(GzipFile& file, std::uint8_t dimensions) {
  std::array<std::uint8_t, 4> word{};
  file.read(word);
  if (word != std::array<std::uint8_t, 4>{0, 0, 8, dimensions}) {
    throw file.error(fmt::format("it is no IDX file of bytes in {} dimensions", dimensions));
  }
  std::vector<std::int64_t> shape(dimensions);
  double bytes = 1;
  for (std::int64_t& size : shape) {
    file.read(word);
    for (const std::uint8_t byte : word) size = size << 8 | byte;
    bytes *= static_cast<double>(size);
  }
  if (bytes == 0) throw file.error("it is empty");
  if (bytes > static_cast<double>(file.most_bytes())) {
    throw file.error("its header claims more than the file can hold");
  }
  return shape;
}

ImageBatch idx_batch(const std::filesystem::path& folder, const std::string& prefix, Split split) {
  ImageBatch batch{idx_path(folder, prefix + "-images", 3), idx_path(folder, prefix + "-labels", 1),
                   split};
  GzipFile file(batch.file);
  const std::vector<std::int64_t> shape = read_idx_shape(file, 3);
  batch.count = shape[0];
  try {
    batch.blank = Raster::blank(shape[1], shape[2], 1);
  } catch (const InputError& error) {
    throw file.error(error.what());
  }
  if (!file.compressed() &&
      file.most_bytes() != kIdxHeaderBytes + batch.count * batch.blank.pixels.size()) {
    throw file.error("its header does not agree with its size");
  }
  return batch;
}

ImageBatch cifar_batch(const std::filesystem::path& file, Split split) {
  std::error_code failure;
  const std::uintmax_t bytes = std::filesystem::file_size(file, failure);
  if (failure) throw InputError("{}: {}", file.string(), failure.message());
  if (bytes == 0 || bytes % kCifarRecord != 0) {
    throw InputError("{}: its {} bytes are not whole records of {}", file.string(), bytes,
                     kCifarRecord);
  }
  return {.file = file,
          .split = split,
          .count = static_cast<std::int64_t>(bytes / kCifarRecord),
          .blank = Raster::blank(kCifarSide, kCifarSide, 3)};
}

/// All the files must be there, so that no run is on a part of the set without saying so.
std::vector<ImageBatch> find_batches(const std::filesystem::path& folder) {
  std::vector<ImageBatch> batches;
  if (std::filesystem::exists(folder / "data_batch_1.bin")) {
    for (int number = 1; number <= 5; ++number) {
      batches.push_back(
          cifar_batch(folder / fmt::format("data_batch_{}.bin", number), Split::train));
    }
    batches.push_back(cifar_batch(folder / "test_batch.bin", Split::test));
  } else {
    batches = {idx_batch(folder, "train", Split::train), idx_batch(folder, "t10k", Split::test)};
  }
  for (const ImageBatch& batch : batches) {
    if (batch.count <= kMaxArrayImages) continue;
    throw InputError("{}: {} images are past the limit of {}", batch.file.string(), batch.count,
                     kMaxArrayImages);
  }
  return batches;
}

std::vector<std::uint8_t> read_batch_labels(const ImageBatch& batch) {
  std::vector<std::uint8_t> labels(batch.count);
  GzipFile file(batch.is_cifar() ? batch.file : batch.label_file);
  if (batch.is_cifar()) {
    std::vector<std::uint8_t> record(kCifarRecord);
    for (std::uint8_t& label : labels) {
      file.read(record);
      label = record.front();
      if (label > 9) throw file.error(fmt::format("it has the label {}, not 0 to 9", label));
    }
    return labels;
  }
  if (const std::int64_t count = read_idx_shape(file, 1).front(); count != batch.count) {
    throw file.error(fmt::format("it has {} labels for {} images", count, batch.count));
  }
  file.read(labels);
  file.finish();
  return labels;
}

/// Fashion-MNIST has MNIST's file names and sizes, so it is known by its first labels.
bool is_fashion_mnist(std::span<const std::uint8_t> labels) {
  constexpr std::array<std::uint8_t, 12> kFirst{9, 0, 0, 3, 0, 2, 7, 2, 5, 5, 0, 9};
  return labels.size() >= kFirst.size() &&
         std::ranges::equal(kFirst, labels.first(kFirst.size())) && std::ranges::max(labels) == 9;
}

class BatchImages final : public ImageArrays {
 public:
  BatchImages(const std::filesystem::path& folder, const std::filesystem::path& scratch) {
    for (ImageBatch& found : find_batches(folder)) {
      Part& part = parts_.emplace_back(Part{std::move(found)});
      GzipFile file(part.batch.file);
      if (part.batch.is_cifar() || !file.compressed()) {
        part.file.reset(std::fopen(part.batch.file.c_str(), "rb"));
        if (!part.file) throw file.error(std::strerror(errno));
        part.start = part.batch.is_cifar() ? 1 : kIdxHeaderBytes;
        continue;
      }
      read_idx_shape(file, 3);
      part.file = inflate_images(
          scratch, part.batch.count, part.batch.blank,
          [&file](std::span<std::uint8_t> pixels) { file.read(pixels); },
          [&file](std::string_view problem) { return file.error(problem); });
      file.finish();
    }
  }

  [[nodiscard]] Raster image(std::int32_t row) const override {
    auto part = parts_.begin();
    for (; part != parts_.end() && row >= part->batch.count; ++part) {
      row -= static_cast<std::int32_t>(part->batch.count);
    }
    if (part == parts_.end()) throw InputError("this copy of the files has fewer images");
    Raster raster = part->batch.blank;
    const std::size_t stride = part->batch.is_cifar() ? kCifarRecord : raster.pixels.size();
    read_pixels_at(part->file, part->start + row * stride, raster.pixels);
    if (!part->batch.is_cifar()) return raster;
    const std::vector<std::uint8_t> planes = raster.pixels;
    for (std::size_t at = 0; at < planes.size(); ++at) {
      raster.pixels[at % kCifarPlane * 3 + at / kCifarPlane] = planes[at];
    }
    return raster;
  }

 private:
  struct Part {
    ImageBatch batch;
    OpenFile file{nullptr, std::fclose};
    std::uint64_t start = 0;  ///< The offset of the first pixel.
  };
  std::vector<Part> parts_;
};

}  // namespace

bool has_batches(const std::filesystem::path& folder) {
  return std::filesystem::exists(folder / "data_batch_1.bin") ||
         std::filesystem::exists(idx_path(folder, "train-images", 3));
}

DatasetIndex list_batches(const std::filesystem::path& folder, const ReadingOptions& options,
                          Labels labels) {
  DatasetIndex dataset{.storage = SampleFormat::batches, .location = folder.string()};
  std::vector<Sample>& samples = dataset.samples;
  const std::vector<ImageBatch> batches = find_batches(folder);
  std::vector<std::uint8_t> numbers;
  std::map<Split, int> seen;
  for (const ImageBatch& batch : batches) {
    if (labels == Labels::required) {
      std::ranges::copy(read_batch_labels(batch), std::back_inserter(numbers));
    }
    for (std::int64_t row = 0; row < batch.count; ++row) {
      samples.push_back(
          {.name = fmt::format("{}_images[{}]", batch.split == Split::test ? "test" : "train",
                               seen[batch.split]++),
           .split = batch.split,
           .row = static_cast<std::int32_t>(samples.size())});
    }
  }
  if (labels == Labels::ignored) return dataset;
  SpeltLabels spelt{.place = [&samples](std::size_t at) { return samples[at].name; }};
  for (const int number : numbers) spelt.values.push_back(std::to_string(number));
  if (const bool is_cifar = batches.front().is_cifar(); is_cifar || is_fashion_mnist(numbers)) {
    for (const std::string& name : split_at(is_cifar ? kCifarClasses : kFashionClasses, ';')) {
      spelt.names.emplace(std::to_string(spelt.names.size()), name);
    }
  }
  set_labels(dataset, read_labels(spelt, options, dataset.notes));
  return dataset;
}

std::shared_ptr<const ImageArrays> open_batches(const std::filesystem::path& folder,
                                                const std::filesystem::path& scratch) {
  return std::make_shared<BatchImages>(folder, scratch);
}

}  // namespace fedbench
