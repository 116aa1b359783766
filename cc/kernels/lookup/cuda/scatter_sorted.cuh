// LookupScatter for any radius and type. A stable sort puts the queries in the order of their bins.
// A thread owns some channels of a tile of 2 x 2 pixels, and each load of a query feeds all four.
// The windows that cover the tile lie in side + 1 rows of bins, and each such row is one contiguous
// run of the sorted queries, which the thread sums in order.
#pragma once

#include "cc/kernels/core/bin_sort.h"
#include "cc/kernels/core/cuda/long_sum.cuh"
#include "cc/kernels/lookup/cuda/window_bins.cuh"

namespace tf_ops::cuda {

template <class W>
__global__ void LookupScatterSortedKeysKernel(const Queries<W> s, const WindowBins bins,
                                              BinnedItems out) {
  const Index p = ThreadIndex();
  if (p >= s.count) return;
  Index image;
  const LookupWindow<W> window = s.WindowOf(p, image);
  out.bins[p] = bins.Of(image, window, s.side());
  out.items[p] = p;
}

// A block has 1 << tile_bits tiles. If that is fewer than its threads, several split each tile's
// runs between them, and the first adds up their sums.
struct SortedTiling {
  int side, packs, width, height, tile_bits;
  Index tiles;
  Divider lanes, columns, rows;
};

template <class T, int N>
__global__ void __launch_bounds__(kLookupThreads)
    LookupScatterSortedSumKernel(const SortedItems sorted, const WindowBins bins,
                                 const SortedTiling t, const Wide<T>* tap_weights,
                                 const Pack<T, N>* a, Pack<T, N>* out) {
  using W = Wide<T>;
  constexpr int kPacks = PacksPerLane(N), kCount = kPacks * N;
  // A round takes kLoads queries. Single channels are four loads for each already.
  constexpr int kLoads = N > 1 ? 4 : 2, kRoundsPerCarry = 128 / kLoads;
  using Sums = Pack<W, kCount>;
  const int part = threadIdx.x >> t.tile_bits, parts = kLookupThreads >> t.tile_bits, side = t.side;
  Index n = (Index{blockIdx.x} << t.tile_bits) + threadIdx.x - (part << t.tile_bits);
  const bool has_tile = n < t.tiles;
  const int c = t.lanes.Peel(n) * kPacks, x = 2 * t.columns.Peel(n), y = 2 * t.rows.Peel(n);
  const int has_right = x + 1 < t.width, has_below = y + 1 < t.height;

  // The latest terms of the four pixels are in `sum`, and the rest in totals[u * kLookupThreads].
  Sums sum[4] = {};
  Sums* const totals = SharedAs<Sums>() + threadIdx.x;
  TF_OPS_UNROLL for (int u = 0; u < 4; ++u) totals[u * kLookupThreads] = {};
  uint32_t rounds = 0;
  for (int j = -has_below; j < side && has_tile; ++j) {
    // Pixel (x, y) is tap (i, j) of the windows in bin `last` - i.
    const uint32_t last = bins.At(n, x + side - 1, y + side - 1 - j);
    const uint32_t end = Read(sorted.starts + last + has_right + 1);
    for (uint32_t k = Read(sorted.starts + last + 1 - side) + part; k < end; k += kLoads * parts) {
      W weight[kLoads][4];
      bool covers[kLoads][4];
      Pack<T, N> value[kLoads][kPacks];
      TF_OPS_UNROLL for (int e = 0; e < kLoads; ++e) {
        const uint32_t at = Min(k + e * parts, end - 1), p = Read(sorted.items + at);
        const int i = last - Read(sorted.bins + at);
        const W* const tap = tap_weights + (Index{p} * side + j) * side + i;
        TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
          covers[e][u] = (k + e * parts < end) & Within(i + u % 2, side) & Within(j + u / 2, side);
          weight[e][u] = covers[e][u] ? Read(tap + u / 2 * side + u % 2) : 0;
        }
        TF_OPS_UNROLL for (int v = 0; v < kPacks; ++v) {
          value[e][v] = c + v < t.packs ? Read(a + Index{p} * t.packs + c + v) : Pack<T, N>{};
        }
      }
      TF_OPS_UNROLL for (int i = 0; i < kLoads * 4 * kCount; ++i) {
        const int v = i % kCount, u = i / kCount % 4, e = i / kCount / 4;
        if (covers[e][u]) sum[u][v] += weight[e][u] * static_cast<W>(value[e][v / N][v % N]);
      }
      if (++rounds % kRoundsPerCarry == 0) {
        TF_OPS_UNROLL for (int u = 0; u < 4; ++u) CarryOver(sum[u], totals[u * kLookupThreads]);
      }
    }
  }
  TF_OPS_UNROLL for (int i = 0; i < 4 * kCount; ++i) {
    totals[i / kCount * kLookupThreads][i % kCount] += sum[i / kCount][i % kCount];
  }
  if (parts > 1) __syncthreads();
  if (part > 0 || !has_tile) return;

  _Pragma("unroll 1") for (int u = 0; u < 4; ++u) {
    if (u % 2 > has_right || u / 2 > has_below) continue;
    Sums all = totals[u * kLookupThreads];
    _Pragma("unroll 1") for (int other = 1; other < parts; ++other) {
      const Sums more = totals[u * kLookupThreads + (other << t.tile_bits)];
      TF_OPS_UNROLL for (int v = 0; v < kCount; ++v) all[v] += more[v];
    }
    Pack<T, N>* const to = out + ((n * t.height + y + u / 2) * t.width + x + u % 2) * t.packs + c;
    TF_OPS_UNROLL for (int pack = 0; pack < kPacks; ++pack) {
      Pack<T, N> result;
      TF_OPS_UNROLL for (int v = 0; v < N; ++v) result[v] = all[pack * N + v];
      if (c + pack < t.packs) to[pack] = result;
    }
  }
}

template <class T, int N>
void LaunchScatterSorted(const Gpu& gpu, const Queries<Wide<T>>& s,
                         const LookupScatterChoice& choice, Array weights, Array a, Array out,
                         Pack<T, N>) {
  constexpr int kThreadBits = 8;
  static_assert(kLookupThreads == 1 << kThreadBits);
  SortedTiling t = {s.side(), static_cast<int>(s.source.channels / N),
                    static_cast<int>(s.source.size[2]), static_cast<int>(s.source.size[1]),
                    kThreadBits - choice.split_bits};
  t.lanes = Divider(choice.lanes);
  t.columns = Divider(CeilDiv(t.width, 2));
  t.rows = Divider(CeilDiv(t.height, 2));
  t.tiles = s.source.batch * t.rows.divisor * t.columns.divisor * t.lanes.divisor;
  const WindowBins bins(s);
  const BinnedItems listed = MakeBinnedItems(gpu, s.count);
  Launch(gpu, LookupScatterSortedKeysKernel<Wide<T>>, BlocksFor(s.count), s, bins, listed);
  const SortedItems sorted = SortByBin(gpu, listed, s.count, bins.count);
  Launch(gpu, LookupScatterSortedSumKernel<T, N>,
         BlocksFor(t.tiles << choice.split_bits, choice.needs), sorted, bins, t,
         TapWeights(gpu, s, weights), a.as<Pack<T, N>>(), out.as<Pack<T, N>>());
}

}  // namespace tf_ops::cuda
