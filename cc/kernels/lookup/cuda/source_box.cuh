// The rectangle of the source that some queries read.
#pragma once

#include "cc/kernels/lookup/cuda/queries.cuh"

namespace tf_ops::cuda {

// Source pixels [x0, x1) x [y0, y1).
struct SourceBox {
  int x0, y0, x1, y1;

  static TF_OPS_DEVICE SourceBox Empty() { return {INT_MAX, INT_MAX, 0, 0}; }

  // The part of a window that lies in the source.
  template <class W>
  static TF_OPS_DEVICE SourceBox Of(const Lookup& s, const LookupWindow<W>& window) {
    const SourceBox box = {Max(window.x, 0), Max(window.y, 0),
                           Min<int>(window.x + s.side(), s.source.size[2]),
                           Min<int>(window.y + s.side(), s.source.size[1])};
    return box.x0 < box.x1 && box.y0 < box.y1 ? box : Empty();
  }

  TF_OPS_DEVICE Index area() const { return x0 < x1 ? Index{x1 - x0} * (y1 - y0) : 0; }

  // Pixel `i` in row-major order, as (x, y).
  TF_OPS_DEVICE int2 Pixel(int i) const { return {x0 + i % (x1 - x0), y0 + i / (x1 - x0)}; }

  TF_OPS_DEVICE SourceBox OfLane(int lane) const {
    return {__shfl_sync(~0u, x0, lane), __shfl_sync(~0u, y0, lane), __shfl_sync(~0u, x1, lane),
            __shfl_sync(~0u, y1, lane)};
  }

  TF_OPS_DEVICE SourceBox Join(const SourceBox& b) const {
    return {Min(x0, b.x0), Min(y0, b.y0), Max(x1, b.x1), Max(y1, b.y1)};
  }
};

}  // namespace tf_ops::cuda
