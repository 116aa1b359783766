// Unpool where no two sources share a target, so that nothing need be added. The output starts as
// zeros, and an atomic OR both stores a value and reveals any that was there before. If one was,
// the fixed-point sums do the job again.
#pragma once

#include "cc/kernels/unpool/cuda/targets.cuh"

namespace tf_ops::cuda {

// T is an unsigned integer of the elements' size. A value is zero if it has none of `nonzero_bits`.
// `margins` is null unless the local gather was tried.
template <class T>
__global__ void __launch_bounds__(kUnpoolThreads)
    UnpoolDirectStoreKernel(const Targets targets, const T* values, Index count, T nonzero_bits,
                            T* out, const IndexMargins* margins, volatile int* needs_sums) {
  using U = std::conditional_t<sizeof(T) == 8, Word, unsigned>;
  constexpr int kPerWord = sizeof(U) / sizeof(T);
  // One thread asks for the whole block, because accesses to one address queue up.
  if (__syncthreads_or(threadIdx.x == 0 && (*needs_sums || (margins && margins->AreSmall())))) {
    return;
  }
  U earlier = 0;
  targets.ForEachSource(count, [&](int, Index source, Index target) {
    const U bits = Read(values + source);
    if (target < 0 || (bits & nonzero_bits) == 0) return;
    const int shift = target % kPerWord * 8 * sizeof(T);
    const U word = atomicOr(reinterpret_cast<U*>(out) + target / kPerWord, bits << shift);
    earlier |= static_cast<T>(word >> shift);
  });
  if (__syncthreads_or(earlier != 0) && threadIdx.x == 0) *needs_sums = 1;
}

inline void LaunchDirectStore(const Gpu& gpu, const Targets& targets, Array values, Array out,
                              const IndexMargins* margins, int* needs_sums) {
  DispatchSize(SizeOf(out.type), [&](auto t) {
    using T = decltype(t);
    // A float's sign does not count, since a sum that starts from zero turns -0 into 0.
    const T nonzero_bits = std::numeric_limits<T>::max() >> IsFloat(out.type);
    Launch(gpu, UnpoolDirectStoreKernel<T>, BlocksForSources(values.size), targets, values.as<T>(),
           values.size, nonzero_bits, out.as<T>(), margins, needs_sums);
  });
}

}  // namespace tf_ops::cuda
