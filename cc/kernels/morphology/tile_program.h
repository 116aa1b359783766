// Turns a footprint into the shape of a GPU tile, and into the short program that each block runs
// on its tile; cuda/tiles.cuh has a drawing.
#pragma once

#include "cc/kernels/morphology/morphology.h"

namespace tf_ops {

// A tile has four axes: z, y, x and channels. With few channels the third runs over the elements of
// a row instead of its pixels, and the fourth has size 1.
constexpr int kTileAxes = 4;
constexpr int kTileThreadBits = 9, kTileThreads = 1 << kTileThreadBits, kMaxCellsPerThread = 8;

struct TileInstruction {
  enum Kind : int {
    kLoad,  // Fills the table with the tile's sources, moved by shift[0..2] taps.
    kGrow,  // The first `cells` cells of a new table are maxima of `count` shifted old ones.
    kTake,  // Each result takes the maximum with `count` shifted cells.
  };
  Kind kind;
  int count, cells, shift[4];
};

struct TileShape {
  // A cell holds this many keys. The tile is as many parts, one below the other, with one in each.
  int lanes;
  int pixel_step;  // Places on the third axis from one pixel to the next.
  Index in[kTileAxes], out[kTileAxes];
  int bits[kTileAxes];   // Each part has 1 << bits results along each axis,
  int table[kTileAxes];  // and its table this many cells, halo included.
  int piece[kAxes];      // The taps that one table serves. A larger footprint goes piece by piece.
  GpuNeeds needs;

  // The shape that reads least, among those whose two tables fit in `shared_bytes`. With `halve`,
  // a piece is at most half of the footprint.
  TileShape(const FlatWindow& window, int lanes, int cell_bytes, int shared_bytes, bool halve);

  // Results along an axis.
  TF_OPS_INLINE int span(int axis) const { return (axis == 1 ? lanes : 1) << bits[axis]; }
  int cells() const { return table[0] * table[1] * table[2] * table[3]; }
  // Cells from one tap to the next.
  int step(int axis) const {
    return table[3] * (axis == 2 ? pixel_step : table[2] * (axis == 1 ? 1 : table[1]));
  }
};

std::vector<TileInstruction> MakeTileProgram(const FlatWindow& window, const TileShape& tile);

}  // namespace tf_ops
