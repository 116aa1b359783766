// Launches the rank filter that choose.cc picks.
#include "cc/kernels/core/batch_slices.h"
#include "cc/kernels/rank/cuda/exchanges.cuh"
#include "cc/kernels/rank/cuda/near_gather.cuh"
#include "cc/kernels/rank/cuda/network.cuh"
#include "cc/kernels/unpool/unpool.h"

namespace tf_ops {
namespace cuda {
namespace {

template <class T, bool kWithIndices>
void LaunchNetwork(const Gpu& gpu, const RankFilter& f, Array x, Array out, Array indices) {
  const MedianColumns columns(f);
  Launch(gpu,
         f.taps == 9 ? MedianNetworkKernel<T, 3, kWithIndices>
                     : MedianNetworkKernel<T, 5, kWithIndices>,
         {CeilDiv(columns.threads, kRankThreads), kRankThreads}, columns, x.as<T>(), out.as<T>(),
         indices);
}

void FilterByNetwork(const Gpu& gpu, const RankFilter& f, Array x, Array out, Array indices) {
  if (x.type == DType::kUint8) return LaunchNetwork<uint8_t, false>(gpu, f, x, out, indices);
  if (x.type == DType::kUint16) return LaunchNetwork<uint16_t, false>(gpu, f, x, out, indices);
  if (x.type == DType::kInt16) return LaunchNetwork<int16_t, false>(gpu, f, x, out, indices);
  DispatchNarrowFloats(x.type, [&](auto element) {
    using T = decltype(element);
    (indices.size ? LaunchNetwork<T, true> : LaunchNetwork<T, false>)(gpu, f, x, out, indices);
  });
}

void FilterKeys(const Gpu& gpu, const RankFilter& f, RankVariant variant, Array x, Array out,
                Array indices) {
  const RankWindow window = {{gpu, f.chords}, static_cast<int>(f.chords.size()), f.rank};
  PaddedImage padded = {f.window.in, {f.border[0], f.border[1], f.border[2]}};
  for (int a = 0; a < kAxes; ++a) padded.image.size[a] = f.border[a].out;
  const Index batch = f.window.in.batch;
  ForEachBatchSlice(gpu, batch, ElementPlaces(padded.image).count,
                    [&](const Gpu& device, const BatchSlice& slice) {
                      Image results = f.window.out;
                      padded.image.batch = results.batch = slice.count;
                      const ElementPlaces of_keys(padded.image), of_results(results);
                      const Temporary keys(device, x.type, of_keys.count);
                      DispatchSize(SizeOf(x.type), [&](auto element) {
                        using B = std::make_signed_t<decltype(element)>;
                        const KeyTransform<B> transform(x.type, false);
                        Launch(device, RankKeysKernel<B>, of_keys.blocks(), padded, of_keys,
                               transform, slice(x).as<B>(), keys.as<B>());
                        if constexpr (sizeof(B) < 8) {
                          if (variant == RankVariant::kExchanges) {
                            return Launch(device, RankExchangesKernel<B>, of_results.blocks(),
                                          padded, of_results, SmallRankWindow(f, padded.image),
                                          transform, keys.as<B>(), slice(out).as<B>(),
                                          slice(indices));
                          }
                        }
                        Launch(device, RankSearchKernel<B>, of_results.blocks(), padded, of_results,
                               window, transform, keys.as<B>(), slice(out).as<B>(), slice(indices));
                      });
                    });
}

}  // namespace
}  // namespace cuda

void FilterByRank(const Gpu& gpu, const RankFilter& f, Array x, Array out, Array indices) {
  const RankVariant variant = Choose(f, x.type, indices.size > 0, InfoOf(gpu));
  if (variant == RankVariant::kNetwork) return cuda::FilterByNetwork(gpu, f, x, out, indices);
  cuda::FilterKeys(gpu, f, variant, x, out, indices);
}

void RankFilterGrad(const Gpu& gpu, const RankFilter& f, Array grad, Array indices, Array out) {
  const int reach = ChooseGatherReach(f, out.type, InfoOf(gpu));
  if (reach == 0) return Unpool(gpu, {f.window.out, f.window.in}, grad, indices, out);
  const cuda::MedianColumns columns(f);
  cuda::DispatchNarrowFloats(out.type, [&](auto element) {
    using T = decltype(element);
    cuda::Launch(gpu,
                 reach == 1 ? cuda::RankNearGatherKernel<T, 1> : cuda::RankNearGatherKernel<T, 2>,
                 {CeilDiv(columns.threads, kRankThreads), kRankThreads}, columns, grad.as<T>(),
                 indices.as<uint32_t>(), SizeOf(indices.type), out.as<T>());
  });
}

}  // namespace tf_ops
