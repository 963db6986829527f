#include "datasets/sample_loader.hpp"

#include <fmt/format.h>

#include "datasets/fundus.hpp"
#include "datasets/phantom.hpp"
#include "datasets/readers/text.hpp"
#include "datasets/shapes.hpp"
#include "kernels/error.hpp"

namespace fedbench {

Raster SampleLoader::load(std::int32_t index) {
  const Sample& sample = catalogue_.samples.at(index);
  if (catalogue_.storage == SampleFormat::phantom) {
    return draw_phantom(catalogue_.phantom_key.with(sample.row), sample.label == 1);
  }
  if (catalogue_.storage == SampleFormat::drawn_fundus) return draw_fundus(sample.row);
  if (catalogue_.storage == SampleFormat::drawn_shapes) return draw_shape(sample.row);
  if (catalogue_.storage == SampleFormat::npz) {
    return arrays_.try_emplace(sample.split, catalogue_.location, sample.split)
        .first->second.advance_to(sample.row);
  }
  const std::string path = catalogue_.path_of(index);
  try {
    return decode_raster(read_whole_file(path));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace fedbench
