// What every block of the tile kernel is told, and where its own tile lies.
#pragma once

#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/table.cuh"
#include "cc/kernels/morphology/tile_program.h"

namespace tf_ops::cuda {

struct TileArguments {
  TileShape tile;
  Table<TileInstruction, 64> program;
  PassArrays from, to;
  int element_bytes, cells, before[kAxes], instructions, per_thread;
  Divider tiles[kTileAxes], table[kTileAxes], pixel_step;
  Index in_pitch[kTileAxes], out_pitch[kTileAxes];  // From one place to the next along each axis.
  Index width;
  int first_bit[kTileAxes];  // Where each axis lies in the bits of a result's number.
  // How far a thread's results are from its first, in the table and in the output.
  int cell_step[kMaxCellsPerThread];
  Index out_step[kMaxCellsPerThread];

  // For the result with this number in the tile: a coordinate, its cell and its output.
  TF_OPS_INLINE int Along(int axis, int result) const {
    return result >> first_bit[axis] & ((1 << tile.bits[axis]) - 1);
  }
  TF_OPS_INLINE int Cell(int result) const {
    int cell = 0;
    for (int i = 0; i < kTileAxes; ++i) cell = cell * tile.table[i] + Along(i, result);
    return cell;
  }
  TF_OPS_INLINE Index Offset(int result) const {
    Index offset = 0;
    for (int i = 0; i < kTileAxes; ++i) offset += Along(i, result) * out_pitch[i];
    return offset;
  }
};

// Where a tile starts in the result.
struct TileOrigin {
  Index outer, at[kTileAxes];
};

}  // namespace tf_ops::cuda
