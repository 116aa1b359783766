#pragma once

#include "cc/kernels/cuda/common.cuh"

namespace tf_ops::cuda {

// For blocks that pass through a tensor roughly in order. Each starts by asking the second-level
// cache for an equal share of it, which keeps memory busy while the threads compute.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(Array array, Index blocks)
      : data_(array.as<char>()),
        bytes_(Aligned(array, 16) && array.bytes() / blocks <= kMostBytes ? array.bytes() / 16 * 16
                                                                          : 0),
        share_(RoundUp(CeilDiv(bytes_, blocks), 16)) {}

  TF_OPS_DEVICE void Fetch() const {
#if __CUDA_ARCH__ >= 900
    const Index at = Index{blockIdx.x} * share_;
    if (threadIdx.x > 0 || at >= bytes_) return;
    const uint32_t size = Least<Index>(share_, bytes_ - at);
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(data_ + at), "r"(size));
#endif
  }

 private:
  // Larger shares push each other out of the cache before they are read.
  static constexpr Index kMostBytes = 40 << 10;

  const char* data_ = nullptr;
  Index bytes_ = 0;
  uint32_t share_ = 0;
};

}  // namespace tf_ops::cuda
