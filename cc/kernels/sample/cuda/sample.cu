// Launches the sampling kernels that choose.cc picks.
#include "cc/kernels/core/batch_slices.h"
#include "cc/kernels/sample/cuda/gather.cuh"
#include "cc/kernels/sample/cuda/launches.h"
#include "cc/kernels/sample/cuda/scatter.cuh"

namespace tf_ops {
namespace {

SampleGpuChoice Choose(const Sampling& s, SampleKernel kernel, Array image, Array values) {
  return ChooseSampleOnGpu(s, kernel, image.type, Aligned(image, 16) && Aligned(values, 16));
}

// Calls f(the kernels' kPack).
template <class T, class F>
void DispatchPack(const SampleGpuChoice& choice, const F& f) {
  if constexpr (sizeof(T) == 2 || sizeof(T) == 4) {
    if (choice.pack > 1) return f(std::integral_constant<int, 16 / sizeof(T)>());
  }
  f(std::integral_constant<int, 1>());
}

template <class W>
const W* WeightsOrNull(Array weights) {
  return weights.size ? weights.as<W>() : nullptr;
}

template <class W>
void Copy(const Gpu& gpu, const Sampling& s, Array image, Array coords, Array values) {
  const cuda::Samples<W> all(s, coords, CeilDiv(s.source.channels, cuda::kSingleChannels));
  DispatchSize(SizeOf(image.type), [&](auto element) {
    using T = decltype(element);
    cuda::Launch(gpu, cuda::SampleCopyKernel<T, W>, all.blocks(), all, image.as<T>(),
                 static_cast<T>(NanBits(image.type)), values.as<T>());
  });
}

template <class T>
void Scatter(const Gpu& gpu, const Sampling& s, Array values, Array coords, Array weights,
             Array image) {
  using W = cuda::Real<T>;
  using Format = cuda::FixedPoint<T>;
  const Temporary exponents(gpu, DType::kInt32, image.size);
  const Temporary limbs(gpu, DType::kInt64, image.size * Format::kLimbs);
  Zero(gpu, exponents), Zero(gpu, limbs);
  const Index samples = s.queries.batch / s.source.batch * s.queries.pixels() * s.points;
  const cuda::ImageSums<T> sums = {Format::For(samples * s.taps() * s.derivative_count),
                                   exponents.as<int>(), limbs.as<cuda::Word>()};
  const cuda::Samples<W> all(s, coords, s.group_channels());
  for (bool adds : {false, true}) {
    cuda::Launch(gpu, cuda::SampleScatterKernel<T>, all.blocks(), all, values.as<T>(),
                 WeightsOrNull<W>(weights), sums, adds);
  }
  cuda::Launch(gpu, cuda::SampleScatterRoundKernel<T>,
               {CeilDiv(image.size, kSampleThreads), kSampleThreads}, sums, image.as<T>(),
               image.size);
}

}  // namespace

void SampleSum(const Gpu& gpu, const Sampling& s, Array image, Array coords, Array weights,
               Array values) {
  if (OnlyCopies(s, weights)) {
    return (coords.type == DType::kFloat64 ? Copy<double> : Copy<float>)(gpu, s, image, coords,
                                                                         values);
  }
  const SampleGpuChoice choice = Choose(s, SampleKernel::kSum, image, values);
  if (choice.variant == SampleTaps::kCorners) {
    return cuda::SumByCorners(gpu, s, choice, image, coords, weights, values);
  }
  cuda::DispatchFloatsAndBytes(image.type, [&](auto element) {
    using T = decltype(element);
    const cuda::Samples<cuda::Real<T>> all(s, coords, choice.lanes);
    DispatchPack<T>(choice, [&](auto pack) {
      cuda::Launch(gpu, cuda::SampleSumKernel<T, decltype(pack)::value>, all.blocks(), all,
                   image.as<T>(), WeightsOrNull<cuda::Real<T>>(weights), values.as<T>());
    });
  });
}

void SampleDot(const Gpu& gpu, const Sampling& s, Array values, Array image, Array coords,
               Array weights) {
  if (values.size == 0) return Zero(gpu, weights);
  const SampleGpuChoice choice = Choose(s, SampleKernel::kDot, image, values);
  if (choice.variant == SampleTaps::kCorners) {
    return cuda::DotByCorners(gpu, s, choice, values, image, coords, weights);
  }
  cuda::DispatchFloats(image.type, [&](auto element) {
    using T = decltype(element);
    const cuda::Samples<cuda::Real<T>> all(s, coords, 1 << choice.lane_bits);
    DispatchPack<T>(choice, [&](auto pack) {
      cuda::Launch(gpu, cuda::SampleDotKernel<T, decltype(pack)::value>, all.blocks(), all,
                   choice.lanes, values.as<T>(), image.as<T>(), weights.as<cuda::Real<T>>());
    });
  });
}

void SampleScatter(const Gpu& gpu, const Sampling& s, Array values, Array coords, Array weights,
                   Array image) {
  if (values.size == 0) return Zero(gpu, image);
  const SampleGpuChoice choice = Choose(s, SampleKernel::kScatter, image, values);
  if (choice.variant == SampleTaps::kCorners) {
    return cuda::ScatterByCorners(gpu, s, choice, values, coords, weights, image);
  }
  const Index readers = s.queries.batch / s.source.batch;
  ForEachBatchSlice(gpu, s.source.batch, image.size,
                    [&](const Gpu& device, const BatchSlice& slice) {
                      Sampling part = s;
                      part.source.batch = slice.count, part.queries.batch = slice.count * readers;
                      cuda::DispatchFloats(image.type, [&](auto element) {
                        Scatter<decltype(element)>(device, part, slice(values),
                                                   s.shares_coords ? coords : slice(coords),
                                                   slice(weights), slice(image));
                      });
                    });
}

}  // namespace tf_ops
