// LookupSum on tensor cores. The terms of a tile of queries are the pixels of their box.
#pragma once

#include "cc/kernels/lookup/cuda/weighted_sums.cuh"

namespace tf_ops::cuda {

template <class T>
__global__ void __launch_bounds__(MmaTile::kThreads, 2)
    LookupSumMmaKernel(const __grid_constant__ Queries<float> s, const PixelTiles tiles,
                       const Divider slices, const float* tap_weights, const T* b, T* out) {
  float* const weights = SharedAs<float>();
  int* const terms = reinterpret_cast<int*>(weights + 32 * MmaTile::kPitch);
  uint32_t tile = blockIdx.x;
  WeightedSums<T> sums(slices.Peel(tile), s.queries.channels);
  const TilePixel query = tiles.OfLane(tile);
  Index image;
  const LookupWindow<float> window = s.WindowOf(query.number, image);
  const SourceBox own = query.present ? SourceBox::Of(s, window) : SourceBox::Empty();
  ForEachCluster(own, [&](const SourceBox& box, uint32_t members) {
    const int area = box.area();
    for (int first = 0; first < area; first += MmaTile::kTerms) {
      // Each thread finds one term's weights.
      const int count = Min(area - first, MmaTile::kTerms), term = threadIdx.x;
      __syncthreads();
      if (term / 32 * 32 < count) {
        const int2 pixel = box.Pixel(first + Min(term, count - 1));
        terms[term] = s.SourcePixel(image, pixel.x, pixel.y);
        _Pragma("unroll 16") for (int row = 0; row < 32; ++row) {
          const int tap = TapAt(pixel, OfLane({window.x, window.y}, row), s.side());
          const float* const of_row =
              Advance(tap_weights, __shfl_sync(~0u, query.number, row), 4 * s.taps());
          const bool reads = tap >= 0 && members >> row & 1 && term < count;
          weights[row * MmaTile::kPitch + term] = sums.AsWeight(reads ? Read(of_row + tap) : 0);
        }
      }
      __syncthreads();
      sums.Add(weights, b, terms, count);
    }
  });
  sums.Store(query, window.is_nan, out);
}

inline void LaunchSumMma(const Gpu& gpu, const Lookup& s, const LookupSumChoice& choice,
                         Array weights, Array b, Array coords, Array out) {
  const Queries<float> queries(s, coords);
  const PixelTiles tiles(s.queries);
  const Divider slices(CeilDiv(s.queries.channels, MmaTile::kChannels));
  const Blocks blocks = {s.queries.batch * tiles.per_image() * slices.divisor, choice.needs.threads,
                         choice.needs.shared_bytes};
  DispatchNarrowFloats(out.type, [&](auto element) {
    using T = decltype(element);
    Launch(gpu, LookupSumMmaKernel<T>, blocks, queries, tiles, slices,
           TapWeights(gpu, queries, weights), b.as<T>(), out.as<T>());
  });
}

}  // namespace tf_ops::cuda
