// Long sums of floats.
#pragma once

#include "cc/kernels/core/cuda/vector.cuh"

namespace tf_ops::cuda {

// Keeps a long sum from drifting. It moves `recent` into `total`, and leaves in `recent` what that
// addition rounded off, as in Kahan's summation.
template <class W, int N>
TF_OPS_DEVICE void CarryOver(Pack<W, N>& recent, Pack<W, N>& total) {
  Pack<W, N> updated = total;
  TF_OPS_UNROLL for (int v = 0; v < N; ++v) {
    const W before = updated[v];
    updated[v] += recent[v];
    recent[v] = isfinite(updated[v]) ? (before - updated[v]) + recent[v] : 0;
  }
  total = updated;
}

}  // namespace tf_ops::cuda
