#pragma once

#include <cstdint>

#include "datasets/dataset_index.hpp"
#include "datasets/images/formats/raster.hpp"

namespace fedbench {

/// Synthetic colour images of 32 x 32 pixels in ten equal classes, with no splits. The same `count`
/// always gives the same images.
DatasetIndex shapes_dataset(int count);

/// Draws image `row` of shapes_dataset. The class is the figure alone: its position, size, slant
/// and colour, the background and the noise vary alike in all classes.
Raster draw_shape(std::int32_t row);

}  // namespace fedbench
