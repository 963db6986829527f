// What a data set holds, without its pixels. scan.hpp makes one; any rank can then decode the
// samples that it needs (images.hpp).
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "datasets/reading.hpp"
#include "kernels/random.hpp"

namespace fedbench {

/// Positions in DatasetIndex::samples.
using SampleIndices = std::vector<std::int32_t>;

enum class Split : std::uint8_t { train, val, test, unspecified };

enum class SampleFormat : std::uint8_t {
  files,
  npz,
  phantom,
  drawn_fundus,
  drawn_shapes,
  batches,  ///< MNIST's IDX files or CIFAR-10's batches, in a folder.
  table,    ///< The rows of a Cohort, which have no pixels.
};

class ImageArrays;

struct Sample {
  std::string name;  ///< The path relative to DatasetIndex::location, or such as "test_images[17]".
  std::int32_t label = 0;
  Split split = Split::unspecified;
  std::string source;   ///< The site that it came from, or empty.
  std::string patient;  ///< An id within the source, or empty.
  /// The manifest's cells, unparsed, or empty. Only quality.hpp parses and checks them.
  std::string quality;
  std::string quality_score;
  /// Shared by one patient's images and by identical images, which partition.hpp keeps together.
  std::int32_t group = 0;
  std::int32_t row = 0;  ///< The index among the arrays' images, the synthetic ones or the rows.
  std::string digest;    ///< The SHA-256 of its file, or of its pixels in an array, when scanned.

  bool operator==(const Sample&) const = default;
};

struct DatasetIndex {
  SampleFormat storage = SampleFormat::files;
  std::string location;  ///< The folder that names are relative to, or the npz. Empty if synthetic.
  RandomKey phantom_key;
  std::vector<std::string> classes;  ///< Names by label. With two, class 1 is the positive.
  std::vector<Sample> samples;
  int channels = 1;  ///< 3 if any image has colour.
  /// The SHA-256 of the images' bytes and metadata. Moving the data does not change it.
  std::string checksum;
  std::optional<PixelRange> pixel_range;      ///< Shared by all its images of over 8 bits, if any.
  ReadingNotes notes;                         ///< Complete only on the rank that listed the data.
  std::shared_ptr<const ImageArrays> arrays;  ///< Set only where in_arrays().
  std::string reader;                         ///< Such as "rank 3 on node17", for errors.

  [[nodiscard]] bool in_arrays() const {
    return storage == SampleFormat::npz || storage == SampleFormat::batches;
  }
  [[nodiscard]] bool synthetic() const {
    return storage != SampleFormat::files && storage != SampleFormat::table && !in_arrays();
  }
  /// What messages call the samples.
  [[nodiscard]] const char* noun() const {
    return storage == SampleFormat::table ? "rows" : "images";
  }
  /// The sites with images outside the test split, in alphabetical order. An unnamed site is "".
  [[nodiscard]] std::vector<std::string> sources() const;
  /// A file's path as the user would type it, or else the sample's name.
  [[nodiscard]] std::string path_of(std::int32_t index) const;
};

/// Synthetic chest X-rays, "normal" and "pneumonia", half of each, in a train and a test split.
DatasetIndex phantom_dataset(int train_count, int test_count, RandomKey key);

/// Synthetic fundus photographs, "normal" and "glaucoma", from three clinics and a larger screening
/// programme, with no splits. The same `count` always gives the same images.
DatasetIndex fundus_dataset(int count);

}  // namespace fedbench
