#pragma once

#include "datasets/images/formats/raster.hpp"
#include "kernels/random.hpp"

namespace fedbench {

/// A grey cartoon of a chest X-ray. Pneumonia is patchy opacity in the lungs; build, position,
/// brightness and noise vary alike in both classes.
Raster draw_phantom(RandomKey key, bool pneumonia);

}  // namespace fedbench
