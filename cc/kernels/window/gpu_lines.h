// The GPU's kernel for a window that slides along one axis, which costs nearly the same for any
// number of taps. It serves flat boxes and large pools; cuda/lines.cuh has a drawing.
#pragma once

#include "cc/kernels/window/axis_passes.h"

namespace tf_ops {

// An odd number of keys for each thread spreads the threads' runs over shared memory's banks.
constexpr int kLineThreads = 512, kKeysPerThread = 15;

// A tensor seen as [count, one axis, inner]. The axis has no stride and no dilation.
struct SlidingLines {
  static constexpr int kNoKey = 1 << 10;  // Too wide to run.

  Index count, inner;
  Axis axis;
  int element_bytes;
  int key_bytes;  // Of what is reduced: an order key, or a sum.

  bool CanRun(const GpuInfo& gpu) const;
};

struct LineTiling {
  SlidingLines lines;
  int lanes;                    // Threads across a segment,
  int threads_along;            // and along it.
  Index lane_groups, segments;  // How many of them cover a line's width and length.
  int results;                  // Along a segment.
  int segments_per_block, cells_per_lane;
  bool interleaved;  // Neighbouring threads load neighbouring places, and not runs of their own.
  GpuNeeds needs;
};

LineTiling TileLines(const SlidingLines& lines);

// What the indices of the maxima are, unless an earlier pass has given each source its own.
struct LineIndices {
  bool are_taps = true;  // Or else positions in an image of this shape:
  Index lines_per_image = 1, pixels_per_step = 1;
};

// The maxima, or the minima if `reversed`. A key has 8 bytes for float64 or with indices, which
// float64 cannot have, and otherwise 4.
void LineMaxima(const Gpu& gpu, const LineTiling& tiling, bool reversed, const LineIndices& indices,
                const PassArrays& from, const PassArrays& to);

// The means along `axis`, or their adjoint. `x` and `out` are float32 or half types, alike or not.
void LineMeans(const Gpu& gpu, const LineTiling& tiling, const Axis& axis, bool count_include_pad,
               bool adjoint, Array x, Array out);

}  // namespace tf_ops
