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

enum class SampleFormat : std::uint8_t { files, npz, phantom, drawn_fundus, drawn_shapes };

class MedmnistImages;

struct Sample {
  std::string
      name;  ///< A file's path from DatasetIndex::location, or the like of "test_images[17]".
  std::int32_t label = 0;
  Split split = Split::unspecified;
  std::string source;   ///< The site that it came from, or empty.
  std::string patient;  ///< An id within the source, or empty.
  /// As the manifest spells them, or empty. Only quality.hpp reads them, and finds their faults.
  std::string quality;
  std::string quality_score;
  /// Shared by one patient's images and by identical images, which partition.hpp keeps together.
  std::int32_t group = 0;
  std::int32_t row = 0;  ///< Its place among the npz's images, or among the synthetic ones.
  std::string digest;    ///< The SHA-256 that its file, or its pixels in an npz, had in the scan.

  bool operator==(const Sample&) const = default;
};

struct DatasetIndex {
  SampleFormat storage = SampleFormat::files;
  std::string location;  ///< The folder that names start from, or the npz file. Empty if synthetic.
  RandomKey phantom_key;
  std::vector<std::string> classes;  ///< By label. Of two, the second is the positive.
  std::vector<Sample> samples;
  int channels = 1;  ///< 3 if any image has colour.
  /// SHA-256 of the images' bytes and all that is known of them: never of where they lie.
  std::string checksum;
  std::optional<PixelRange> pixel_range;         ///< Of all its deep images, if it has any.
  ReadingNotes notes;                            ///< Whole only on the rank that listed the data.
  std::shared_ptr<const MedmnistImages> arrays;  ///< For an npz.
  std::string reader;                            ///< Such as "rank 3 on node17", for errors.

  [[nodiscard]] bool synthetic() const {
    return storage != SampleFormat::files && storage != SampleFormat::npz;
  }
  /// Those with images outside the test split, in alphabetical order. No name counts as one, "".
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
