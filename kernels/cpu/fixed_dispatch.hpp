// Comes before <hwy/foreach_target.h> in the files that use vectors-inl.hpp.
#pragma once

#include "kernels/cpu/dispatch.hpp"

// A tile is an array of vectors, so their size must be known when it is compiled.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
