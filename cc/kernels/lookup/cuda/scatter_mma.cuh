// LookupScatter on tensor cores. The terms of a tile of the source are the queries whose windows
// touch it. Its block finds them by looking at every query of the image, which for RAFT's sizes is
// quicker than a sort, and lists them in their own order, so the bits repeat.
//
// On a pyramid's small levels a few tiles have thousands of terms. Several blocks then take parts
// of each list, and a second kernel adds up their sums.
#pragma once

#include "cc/kernels/lookup/cuda/weighted_sums.cuh"

namespace tf_ops::cuda {

struct MmaScatter {
  PixelTiles tiles;
  Divider slices, parts;
  int side, channels, queries_per_image;
  const int2* origins;  // The first tap of each query's window.
  const float* tap_weights;
  float* partial_sums;  // [parts, size], unless there is only one part.
  Index size;

  // The block puts into `terms` those of the next kListed queries, up to `end`, that touch the tile
  // at `corner`. It returns how many they are.
  TF_OPS_DEVICE int List(int first, int end, int2 corner, int* terms, int* counts) const {
    constexpr int kRounds = MmaTile::kListed / MmaTile::kThreads;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    first += warp * 32 * kRounds + lane;
    uint32_t touching[kRounds];
    int count = 0;
    TF_OPS_UNROLL for (int i = 0; i < kRounds; ++i) {
      const int2 origin = Read(origins + Min(first + 32 * i, end - 1));
      const int x = origin.x + side - 1 - corner.x, y = origin.y + side - 1 - corner.y;
      touching[i] = (first + 32 * i < end) & Within(x, side - 1 + MmaTile::kColumns) &
                    Within(y, side - 1 + MmaTile::kRows);
    }
    TF_OPS_UNROLL for (uint32_t& lanes : touching) {
      lanes = __ballot_sync(~0u, lanes);
      count += __popc(lanes);
    }
    if (lane == 0) counts[warp] = count;
    __syncthreads();
    int at = 0, total = 0;
    TF_OPS_UNROLL for (int other = 0; other < MmaTile::kThreads / 32; ++other) {
      if (other == warp) at = total;
      total += counts[other];
    }
    TF_OPS_UNROLL for (int i = 0; i < kRounds; ++i) {
      const int earlier = __popc(touching[i] & ((1u << lane) - 1));
      if (touching[i] >> lane & 1) terms[at + earlier] = first + 32 * i;
      at += __popc(touching[i]);
    }
    __syncthreads();
    return total;
  }

  // Each warp finds the weights of 32 terms, a lane those on its own pixel.
  template <class T>
  TF_OPS_DEVICE void FindWeights(const int* terms, int count, int2 pixel, float* weights) const {
    const int lane = threadIdx.x % 32, first = threadIdx.x - lane;
    if (first >= count) return;
    const int query = terms[Min(first + lane, count - 1)];
    const int2 origin = Read(origins + query);
    _Pragma("unroll 4") for (int i = 0; i < 32; i += 4) {
      Pack<float, 4> four;
      TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
        const int tap = TapAt(pixel, OfLane(origin, i + u), side);
        const float* const of_query =
            Advance(tap_weights, __shfl_sync(~0u, query, i + u), 4 * side * side);
        const bool writes = tap >= 0 && first + i + u < count;
        four[u] = WeightedSums<T>::AsWeight(writes ? Read(of_query + tap) : 0);
      }
      *reinterpret_cast<Pack<float, 4>*>(weights + lane * MmaTile::kPitch + first + i) = four;
    }
  }
};

template <class T>
__global__ void __launch_bounds__(MmaTile::kThreads, 2)
    LookupScatterMmaKernel(const __grid_constant__ MmaScatter s, const T* a, T* out) {
  float* const weights = SharedAs<float>();
  int* const terms = reinterpret_cast<int*>(weights + 32 * MmaTile::kPitch);
  uint32_t tile = blockIdx.x;
  WeightedSums<T> sums(s.slices.Peel(tile), s.channels);
  const int part = s.parts.Peel(tile);
  const TilePixel own = s.tiles.OfLane(tile);
  const int end = (own.image + 1) * s.queries_per_image;
  int wait = part;  // The parts take turns, kTerms terms at a time.
  for (int first = end - s.queries_per_image; first < end; first += MmaTile::kListed) {
    const int listed = s.List(first, end, own.corner, terms, terms + MmaTile::kListed);
    for (int at = 0; at < listed; at += MmaTile::kTerms) {
      if (wait-- > 0) continue;
      wait = s.parts.divisor - 1;
      const int count = Min(listed - at, MmaTile::kTerms);
      s.FindWeights<T>(terms + at, count, own.place, weights);
      __syncthreads();
      sums.Add(weights, a, terms + at, count);
      __syncthreads();
    }
  }
  if (s.partial_sums) return sums.Store(own, false, s.partial_sums + part * s.size);
  sums.Store(own, false, out);
}

template <class T>
__global__ void LookupJoinPartsKernel(const Pack<float, 4>* partial_sums, int parts, Index packs,
                                      Pack<T, 4>* out) {
  const Index i = ThreadIndex();
  if (i >= packs) return;
  Pack<float, 4> sum = {};
  _Pragma("unroll 4") for (int part = 0; part < parts; ++part) {
    const Pack<float, 4> more = Read(partial_sums + part * packs + i);
    TF_OPS_UNROLL for (int j = 0; j < 4; ++j) sum[j] += more[j];
  }
  out[i] = Cast<T>(sum);
}

inline void LaunchScatterMma(const Gpu& gpu, const Lookup& s, const LookupScatterChoice& choice,
                             Array weights, Array a, Array coords, Array out) {
  const Queries<float> queries(s, coords);
  int2* const origins = static_cast<int2*>(gpu.Scratch(queries.count * sizeof(int2)));
  const MmaScatter scatter = {
      PixelTiles(s.source),
      Divider(CeilDiv(s.source.channels, MmaTile::kChannels)),
      Divider(choice.parts),
      s.side(),
      static_cast<int>(s.source.channels),
      static_cast<int>(s.queries.pixels()),
      origins,
      TapWeights(gpu, queries, weights, origins),
      choice.parts > 1 ? static_cast<float*>(gpu.Scratch(4 * choice.parts * out.size)) : nullptr,
      out.size};
  const Index tiles = s.source.batch * scatter.tiles.per_image();
  const Blocks blocks = {tiles * choice.parts * scatter.slices.divisor, choice.needs.threads,
                         choice.needs.shared_bytes};
  DispatchNarrowFloats(out.type, [&](auto element) {
    using T = decltype(element);
    Launch(gpu, LookupScatterMmaKernel<T>, blocks, scatter, a.as<T>(), out.as<T>());
    if (!scatter.partial_sums) return;
    Launch(gpu, LookupJoinPartsKernel<T>, BlocksFor(out.size / 4),
           reinterpret_cast<Pack<float, 4>*>(scatter.partial_sums), choice.parts, out.size / 4,
           out.as<Pack<T, 4>>());
  });
}

}  // namespace tf_ops::cuda
