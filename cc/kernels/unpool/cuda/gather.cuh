// UnpoolGrad: a plain gather. Neighbouring threads take neighbouring sources, so the indices and
// the results move contiguously, and a thread starts all of its loads before it stores.
#pragma once

#include "cc/kernels/unpool/cuda/targets.cuh"

namespace tf_ops::cuda {

template <class T>
__global__ void __launch_bounds__(kUnpoolThreads)
    UnpoolGradKernel(const Targets targets, const T* x, Index count, T* out) {
  T value[kSourcesPerThread];
  targets.ForEachSource(
      count, [&](int u, Index, Index target) { value[u] = target < 0 ? 0 : Read(x + target); });
  TF_OPS_UNROLL for (int u = 0; u < kSourcesPerThread; ++u) {
    if (Targets::Source(u) < count) out[Targets::Source(u)] = value[u];
  }
}

}  // namespace tf_ops::cuda
