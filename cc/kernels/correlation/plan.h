// Groups a correlation's runs for the GPU kernels.
//
// A bundle is a set of runs whose sources overlap, such as nine runs one below the other. A block
// copies the rectangle that holds all of its tile's sources into shared memory, once for the whole
// bundle.
//
//     (dy, dx) +---------------------+ --
//              |      +--------+     |
//              |      |  tile  |     |  rows
//              |      +--------+     |
//              +---------------------+ --
//              |       columns       |
#pragma once

#include <optional>

#include "cc/kernels/correlation/correlation.h"
#include "cc/kernels/correlation/gpu_layout.h"

namespace tf_ops::correlation {

struct SourceRectangle {
  int dz, dy, dx;     // From a tile's first pixel to the rectangle's.
  int rows, columns;  // In pixels of one phase.
};

namespace fma {

struct Bundle : SourceRectangle {
  int run_count;
  struct {
    int cell;  // The first source of the tile's first pixel, counted within the rectangle.
    int count, k, k_step;
  } runs[kMaxRuns];

  TF_OPS_INLINE int pitch() const { return columns | 1; }
};

// Bundles of at most `max_runs` runs, whose rectangles have at most `max_cells` cells.
std::vector<Bundle> PlanBundles(const Correlation& c, const std::vector<Run>& runs, int max_runs,
                                int max_cells);

}  // namespace fma

namespace mma {

struct Bundle : SourceRectangle {
  // Pixel p of a group meets entry e of the run at place p + e, counted from its first strip.
  struct Member : Run {
    int first_strip;
    Index shift;  // The offset (dz, dy, dx) as a distance in pixels.
  };
  // Where a strip starts in the rectangle, for the tile's first pixel.
  struct alignas(4) Strip {
    uint16_t row, column;
  };
  // The bundle's offsets, numbered through, so that each lane can take one.
  struct alignas(2) Slot {
    uint8_t run, entry;
  };

  int strip_count, run_count, slot_count;
  Member runs[kMaxStrips];
  Strip strips[kMaxStrips];
  Slot slots[kMaxSlots];
};

struct Plan {
  int width_shift;  // A tile is 1 << width_shift warps wide.
  std::vector<Bundle> bundles;
  int source_bytes;  // For one stage of the largest rectangle.

  TileShape tile() const { return {kWarps >> width_shift, kWarpPixels << width_shift}; }
};

// With room for this many cells every run fits, at least with a tile of one row.
constexpr int kMinCells = kWarps * kWarpPixels + kLongestRun - 1;

// Takes the shape of tile that copies least. `max_cells` is at least kMinCells.
Plan PlanBundles(const Correlation& c, const std::vector<Run>& runs, int max_strips, int max_cells);

// `rows` runs like the first, each one stride below the last, and `k_row` channels after it.
struct OffsetRectangle : Run {
  int rows, k_row;
};

// The runs as a rectangle of two or more rows, if they form one.
std::optional<OffsetRectangle> AsRectangle(const std::vector<Run>& runs, int stride);

}  // namespace mma
}  // namespace tf_ops::correlation
