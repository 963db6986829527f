// Convolution as one matrix product. The patches are never stored whole: a block of the right
// factor stays in L2 while bands of the left one pass through L1.
#include <algorithm>
#include <array>

#include "kernels/cpu/convolution/correlation.hpp"
#include "kernels/cpu/fixed_dispatch.hpp"
#include "kernels/cpu/pages.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/direct.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution/patches-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace fedbench::cpu::HWY_NAMESPACE {
namespace {

/// A band of this depth fills half of L1.
constexpr int kMaxDepth = 512;
/// The size of a block of the right factor, which stays in L2.
constexpr int kBlockFloats = 96 * 1024;
/// A weight gradient works on blocks of this many pixels by this many columns of the patches.
constexpr int kGradientPixels = 192;
constexpr int kGradientColumns = 528;

HWY_INLINE int target_row(const Correlation& work, int row) {
  const Placement& place = work.placement;
  if (place.step == 1) return row;
  const Pixel pixel = pixel_at(work.patches.grid, row);
  return row_at(place.whole, pixel.image, place.top + place.step * pixel.y,
                place.left + place.step * pixel.x);
}

void DirectCorrelation(const Correlation& work) {
  const PatchReader reader(work.patches);
  const int depth = work.patches.depth();
  const int channels = work.patches.grid.channels;
  const int block_depth = block_size(depth, kMaxDepth, kLineFloats);
  const int block_width = block_size(channels, kBlockFloats / block_depth, kGroupWidth);
  const Index band_pitch = padded(block_depth);
  const Index sums_pitch = padded(block_width);
  const Index panel_floats = Panels::floats(block_depth, block_width);
  float* const memory = thread_scratch(panel_floats + kBandRows * (band_pitch + sums_pitch));
  float* const band = memory + panel_floats;
  float* const sums = band + kBandRows * band_pitch;
  Lookahead ahead;

  for_blocks(channels, block_width, [&](Range columns) HWY_ATTR {
    for_blocks(depth, block_depth, [&](Range terms) HWY_ATTR {
      const Panels panels{memory, terms.count};
      pack_filters(work, terms, columns, panels);
      Target target = terms.end() == depth ? work.target : Target{work.target.view};
      target.accumulate = work.target.accumulate || terms.first > 0;
      for_blocks(work.patches.grid.rows(), kBandRows, [&](Range rows) HWY_ATTR {
        std::array<int, kBandRows> target_rows{};
        ahead.clear();
        const Band left = reader.band(rows, terms, band, band_pitch);
        for (int r = 0; r < rows.count; ++r) {
          target_rows[r] = target_row(work, rows.first + r);
          queue_prefetch(target, target_rows[r], columns, ahead);
        }
        for (int r = 0; r < kBandRows; ++r) reader.queue_prefetch(rows.end() + r, terms, ahead);
        multiply_band(left, panels, terms.count, columns.count, {sums, sums_pitch}, ahead);
        for (int r = 0; r < rows.count; ++r) {
          deliver(target, target_rows[r], columns, sums + r * sums_pitch);
        }
      });
    });
  });
}

void DirectFilterGradient(const FilterGradient& work) {
  const PatchReader reader(work.patches);
  const int depth = work.patches.depth();
  const int pixels = work.patches.grid.rows();
  const Index filters = work.patches.grid.channels;
  const int block_width = block_size(depth, kGradientColumns, kGroupWidth);
  const int block_pixels = block_size(pixels, kGradientPixels);
  const Index pitch = padded(block_width);
  const Index panel_floats = Panels::floats(block_pixels, block_width);
  const Index group_floats = Groups::floats(block_pixels, kGroupWidth);
  float* const memory = thread_scratch(panel_floats + group_floats + kBandRows * pitch);
  const Groups gradients{memory + panel_floats, block_pixels};
  float* const sums = gradients.values + group_floats;
  const float* const dy_end = work.dy + pixels * filters;
  Lookahead ahead;

  for_blocks(depth, block_width, [&](Range columns) HWY_ATTR {
    for_blocks(pixels, block_pixels, [&](Range rows) HWY_ATTR {
      const Panels panels{memory, rows.count};
      reader.pack(rows, columns, sums, panels);
      const Target target{{work.dweights, depth}, rows.first > 0};
      for_blocks(filters, kGroupWidth, [&](Range group) HWY_ATTR {
        const float* dy = work.dy + rows.first * filters + group.first;
        // With few panels, packing dy does not pay, unless the last band would read past its end.
        const bool in_place = columns.count <= 2 * kGroupWidth && group.count % kBandRows == 0;
        for (int r = 0; r < rows.count && !in_place; ++r) {
          put_row(dy + r * filters, group.count, dy_end, gradients, r);
        }
        // Prefetches the next group's dy, and this group's share of the next block's patches.
        const bool last = group.end() == filters;
        const int next_group = last ? 0 : group.end();
        const int next_row = last ? rows.end() : rows.first;
        ahead.clear();
        for (int row = next_row; row < std::min(next_row + rows.count, pixels); ++row) {
          ahead.add(work.dy + row * filters + next_group,
                    std::min<Index>(kGroupWidth, filters - next_group));
        }
        const auto share = [&](Index filter) { return rows.end() + rows.count * filter / filters; };
        for (Index row = share(group.first); row < share(group.end()); ++row) {
          reader.queue_prefetch(row, columns, ahead);
        }
        for_blocks(group.count, kBandRows, [&](Range band) HWY_ATTR {
          multiply_band(in_place ? Band{dy + band.first, 1, filters}
                                 : Band{gradients.at(0, band.first), 1, kGroupWidth},
                        panels, rows.count, columns.count, {sums, pitch}, ahead);
          for (int r = 0; r < band.count; ++r) {
            deliver(target, group.first + band.first + r, columns, sums + r * pitch);
          }
        });
      });
    });
  });
}

}  // namespace
}  // namespace fedbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fedbench::cpu {
HWY_EXPORT(DirectCorrelation);
HWY_EXPORT(DirectFilterGradient);
void run_direct(const Correlation& work) { HWY_DYNAMIC_DISPATCH(DirectCorrelation)(work); }
void run_direct(const FilterGradient& work) { HWY_DYNAMIC_DISPATCH(DirectFilterGradient)(work); }
}  // namespace fedbench::cpu
#endif
