#pragma once

#include <cstdint>

#include "datasets/images/formats/raster.hpp"

namespace fedbench {

/// Draws image `row` of fundus_dataset: a colour cartoon of the back of an eye. Glaucoma is a
/// larger cup within the optic disc, the source sets the colours, and the quality sets the blur.
Raster draw_fundus(std::int32_t row);

}  // namespace fedbench
