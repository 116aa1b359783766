// What the lookup kernels on tensor cores share. A block owns a tile of 4 x 8 pixels of its result,
// and in each of its warps lane i knows about pixel i.
//
// The windows of a tile's queries mostly overlap, so the tile is multiplied with all of the box
// around them, as dense matrices. At radius 4 about half of that is wanted, and tensor cores are
// fast enough to waste the rest.
#pragma once

#include "cc/kernels/core/cuda/mma.cuh"
#include "cc/kernels/lookup/cuda/source_box.cuh"

namespace tf_ops::cuda {

using MmaTile = LookupMmaTile;

struct TilePixel {
  int image;
  int2 corner, place;  // (x, y) of the tile's first pixel, and of this one.
  bool present;        // A tile may hang over the image's edge.
  int number;          // Counted through the batch. An absent pixel has the nearest one's.
};

struct PixelTiles {
  int width, height;
  Divider columns, rows;

  explicit PixelTiles(const Image& image)
      : width(image.size[2]),
        height(image.size[1]),
        columns(CeilDiv(width, MmaTile::kColumns)),
        rows(CeilDiv(height, MmaTile::kRows)) {}

  Index per_image() const { return columns.divisor * rows.divisor; }

  TF_OPS_DEVICE TilePixel OfLane(uint32_t tile) const {
    const int lane = threadIdx.x % 32;
    const int left = columns.Peel(tile) * MmaTile::kColumns, top = rows.Peel(tile) * MmaTile::kRows;
    const int x = left + lane % MmaTile::kColumns, y = top + lane / MmaTile::kColumns, image = tile;
    return {image,
            {left, top},
            {x, y},
            x < width && y < height,
            (image * height + Min(y, height - 1)) * width + Min(x, width - 1)};
  }
};

TF_OPS_DEVICE int2 OfLane(int2 own, int lane) {
  return {__shfl_sync(~0u, own.x, lane), __shfl_sync(~0u, own.y, lane)};
}

// The tap that reads `pixel`, of the window whose first tap is `origin`; or -1 if none does.
TF_OPS_DEVICE int TapAt(int2 pixel, int2 origin, int side) {
  const int i = pixel.x - origin.x, j = pixel.y - origin.y;
  return Within(i, side) & Within(j, side) ? j * side + i : -1;
}

// Calls f(box, lanes) for each cluster of the lanes' boxes, with a bit for each lane in it. A
// smooth flow makes one cluster, and the edge of a moving object two. No box grows past a fixed
// size, so the time is linear in the queries wherever they point.
template <class F>
TF_OPS_DEVICE void ForEachCluster(const SourceBox& own, const F& f) {
  constexpr int kReach = 2 * MmaTile::kColumns;
  const int lane = threadIdx.x % 32;
  for (uint32_t left = __ballot_sync(~0u, own.area() > 0); left;) {
    const SourceBox first = own.OfLane(__ffs(left) - 1);
    const bool near =
        left >> lane & 1 && abs(own.x0 - first.x0) <= kReach && abs(own.y0 - first.y0) <= kReach;
    SourceBox box = near ? own : SourceBox::Empty();
    TF_OPS_UNROLL for (int step = 1; step < 32; step *= 2) box = box.Join(box.OfLane(lane ^ step));
    const uint32_t lanes = __ballot_sync(~0u, near);
    f(box, lanes);
    left &= ~lanes;
  }
}

}  // namespace tf_ops::cuda
