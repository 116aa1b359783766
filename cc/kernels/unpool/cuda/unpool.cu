// Launches the unpooling kernels that choose.cc picks. They are all compiled here, since each .cu
// file costs seconds before its first kernel.
#include "cc/kernels/unpool/cuda/direct_store.cuh"
#include "cc/kernels/unpool/cuda/fixed_point.cuh"
#include "cc/kernels/unpool/cuda/gather.cuh"
#include "cc/kernels/unpool/cuda/local_gather.cuh"

namespace tf_ops {

void Unpool(const Gpu& gpu, const Unpooling& u, Array values, Array indices, Array out) {
  if (values.size == 0) return Zero(gpu, out);
  const bool aligned = Aligned(values, 4) && Aligned(indices, 4) && Aligned(out, 4);
  const UnpoolGpuChoice choice = ChooseUnpool(u, out.type, aligned, InfoOf(gpu));
  const bool tries_gather = choice.variant == UnpoolGpuVariant::kLocalGather;
  const bool only_sums = choice.variant == UnpoolGpuVariant::kFixedPoint;

  // The findings start as zeros, unless the sums are needed from the start.
  auto* const found = static_cast<cuda::UnpoolFindings*>(gpu.Scratch(sizeof(cuda::UnpoolFindings)));
  cuda::Check(cudaMemsetAsync(found, only_sums, sizeof(*found), cuda::StreamOf(gpu)));
  if (tries_gather) {
    cuda::LaunchLocalGather(gpu, u, choice, values, indices, out, &found->margins);
  } else {
    Zero(gpu, out);
  }
  const cuda::Targets targets(u, indices);
  if (!only_sums) {
    cuda::LaunchDirectStore(gpu, targets, values, out, tries_gather ? &found->margins : nullptr,
                            &found->needs_sums);
  }
  cuda::DispatchSums(out.type, [&](auto t) {
    cuda::LaunchFixedPoint<decltype(t)>(gpu, u, choice, targets, values, out, &found->needs_sums);
  });
}

void UnpoolGrad(const Gpu& gpu, const Unpooling& u, Array x, Array indices, Array out) {
  DispatchSize(SizeOf(x.type), [&](auto t) {
    using T = decltype(t);
    cuda::Launch(gpu, cuda::UnpoolGradKernel<T>, cuda::BlocksForSources(out.size),
                 cuda::Targets(u, indices), x.as<T>(), out.size, out.as<T>());
  });
}

}  // namespace tf_ops
