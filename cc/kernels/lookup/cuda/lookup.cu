// Launches the lookup kernels that choose.cc picks. They are all compiled here, since each .cu
// file costs seconds before its first kernel.
#include "cc/kernels/lookup/cuda/dot_corners.cuh"
#include "cc/kernels/lookup/cuda/dot_mma.cuh"
#include "cc/kernels/lookup/cuda/dot_shared_loads.cuh"
#include "cc/kernels/lookup/cuda/scatter_lists.cuh"
#include "cc/kernels/lookup/cuda/scatter_mma.cuh"
#include "cc/kernels/lookup/cuda/scatter_sorted.cuh"
#include "cc/kernels/lookup/cuda/sum.cuh"
#include "cc/kernels/lookup/cuda/sum_mma.cuh"

namespace tf_ops {
namespace {

bool BothAligned(Array x, Array y) { return Aligned(x, 16) && Aligned(y, 16); }

// Calls f(the queries, Pack<T, N>()) for elements of `type` in packs of `pack`.
template <class F>
void DispatchPack(const Lookup& s, Array coords, DType type, int pack, const F& f) {
  cuda::DispatchFloats(type, [&](auto t) {
    using T = decltype(t);
    const cuda::Queries<cuda::Wide<T>> queries(s, coords);
    if constexpr (!std::is_same_v<T, double>) {
      if (pack > 1) return f(queries, cuda::Pack<T, 16 / sizeof(T)>());
    }
    f(queries, cuda::Pack<T, 1>());
  });
}

template <class From, class To>
__global__ void LookupCastKernel(const From* from, To* to, Index count) {
  if (const Index i = cuda::ThreadIndex(); i < count) to[i] = static_cast<float>(from[i]);
}

// The sampling kernels have no weights of a half type. This gives room for them in float32.
Array WithSumType(const Gpu& gpu, Array weights) {
  if (SizeOf(weights.type) > 2 || weights.size == 0) return weights;
  return Temporary(gpu, DType::kFloat32, weights.size);
}

// Does nothing unless one is a half type, and the other float32.
void CopyWeights(const Gpu& gpu, Array from, Array to) {
  if (from.type == to.type) return;
  const auto launch = [&](auto source, auto target) {
    using From = decltype(source);
    using To = decltype(target);
    cuda::Launch(gpu, LookupCastKernel<From, To>, cuda::BlocksFor(to.size), from.as<From>(),
                 to.as<To>(), to.size);
  };
  const auto with = [&](auto half) {
    to.type == DType::kFloat32 ? launch(half, float()) : launch(float(), half);
  };
  Min(from.type, to.type) == DType::kFloat16 ? with(__half()) : with(__nv_bfloat16());
}

Array Widened(const Gpu& gpu, Array weights) {
  const Array wide = WithSumType(gpu, weights);
  CopyWeights(gpu, weights, wide);
  return wide;
}

}  // namespace

void LookupDot(const Gpu& gpu, const Lookup& s, Array a, Array b, Array coords, Array out) {
  if (const auto sampling = ChooseSampling(s, a.type, BothAligned(a, b), InfoOf(gpu))) {
    const Array wide = WithSumType(gpu, out);
    SampleDot(gpu, *sampling, a, b, coords, wide);
    return CopyWeights(gpu, wide, out);
  }
  const LookupDotChoice choice = ChooseLookupDot(s, a.type, BothAligned(a, b), InfoOf(gpu));
  if (choice.variant == LookupDotVariant::kMma)
    return cuda::LaunchDotMma(gpu, s, choice, a, b, coords, out);
  DispatchPack(s, coords, a.type, choice.pack, [&](const auto& queries, auto pack) {
    if (choice.variant == LookupDotVariant::kCorners) {
      cuda::LaunchDotCorners(gpu, queries, choice, a, b, out, pack);
    } else {
      cuda::LaunchDotSharedLoads(gpu, queries, choice, a, b, out, pack);
    }
  });
}

void LookupSum(const Gpu& gpu, const Lookup& s, Array weights, Array b, Array coords, Array out) {
  if (const auto sampling = ChooseSampling(s, out.type, BothAligned(b, out), InfoOf(gpu))) {
    return SampleSum(gpu, *sampling, b, coords, Widened(gpu, weights), out);
  }
  const LookupSumChoice choice = ChooseLookupSum(s, out.type, BothAligned(b, out), InfoOf(gpu));
  if (choice.variant == LookupSumVariant::kMma)
    return cuda::LaunchSumMma(gpu, s, choice, weights, b, coords, out);
  DispatchPack(s, coords, out.type, choice.pack, [&](const auto& queries, auto pack) {
    cuda::LaunchLookupSum(gpu, queries, choice, weights, b, out, pack);
  });
}

void LookupScatter(const Gpu& gpu, const Lookup& s, Array weights, Array a, Array coords,
                   Array out) {
  if (a.size == 0) return Zero(gpu, out);
  if (const auto sampling = ChooseSampling(s, out.type, BothAligned(a, out), InfoOf(gpu))) {
    return SampleScatter(gpu, *sampling, a, coords, Widened(gpu, weights), out);
  }
  // Bins and queries have 32-bit numbers.
  const Index most = Max(cuda::WindowBins(s).count, s.query_count());
  Require(most < INT_MAX, "on a GPU, the images must have fewer than ", INT_MAX,
          " pixels in all, got ", most);
  const LookupScatterChoice choice =
      ChooseLookupScatter(s, out.type, BothAligned(a, out), InfoOf(gpu));
  if (choice.variant == LookupScatterVariant::kMma)
    return cuda::LaunchScatterMma(gpu, s, choice, weights, a, coords, out);
  DispatchPack(s, coords, out.type, choice.pack, [&](const auto& queries, auto pack) {
    if (choice.variant == LookupScatterVariant::kSorted) {
      cuda::LaunchScatterSorted(gpu, queries, choice, weights, a, out, pack);
    } else if constexpr (sizeof(pack) == 16) {
      cuda::LaunchScatterLists(gpu, queries, choice, weights, a, out, pack);
    }
  });
}

}  // namespace tf_ops
