// LookupDot with a radius, as in RAFT's lookup. Neighbouring queries have nearly the same window,
// so a warp takes 2 x 2 of them through the box around their windows, and each load of the source
// feeds all four. A block's warps are neighbours too, and meet in the cache.
//
//   +-----------+--+
//   |  +--------+--+     The windows of four queries, and their bounding box. The warp takes 32 of
//   |  |        |  |     its pixels at a time, and keeps each product for the windows that hold
//   +--+--------+  |     that pixel. Then it interpolates the samples from those products.
//   +--+-----------+
#pragma once

#include "cc/kernels/lookup/cuda/source_box.cuh"

namespace tf_ops::cuda {

// Each lane names a source pixel, and gets its products with the four queries. For contiguous
// loads, a group of 8 lanes lies along the channels and works on all 8 of its pixels together.
template <class T, int N>
TF_OPS_DEVICE Pack<Wide<T>, 4> DotWithFourQueries(const Pack<T, N>* const (&queries)[4],
                                                  const Pack<T, N>* pixel, int packs) {
  using W = Wide<T>;
  constexpr int kGroupBits = 3, kGroup = 1 << kGroupBits;
  const int lane = threadIdx.x % kGroup;
  const Pack<T, N>* pixels[kGroup];
  TF_OPS_UNROLL for (int i = 0; i < kGroup; ++i) {
    pixels[i] = reinterpret_cast<const Pack<T, N>*>(
        __shfl_sync(~0u, reinterpret_cast<uintptr_t>(pixel), i, kGroup));
  }
  Pack<W, 4> sum[kGroup] = {};
  for (int c = lane; c < packs; c += kGroup) {
    Pack<W, N> query[4];
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) query[u] = Cast<W>(Read(queries[u] + c));
    TF_OPS_UNROLL for (int i = 0; i < kGroup; ++i) {
      const auto value = Cast<W>(Read(pixels[i] + c));
      TF_OPS_UNROLL for (int j = 0; j < 4 * N; ++j) {
        sum[i][j % 4] += query[j % 4][j / 4] * value[j / 4];
      }
    }
  }
  // A reduce-scatter: in each round a lane gives a partner its sums for half of the pixels that it
  // has left, and adds the partner's sums to the other half.
  TF_OPS_UNROLL for (int round = 1; round <= kGroupBits; ++round) {
    const int half = kGroup >> round;
    TF_OPS_UNROLL for (int j = 0; j < 2 * kGroup; ++j) {
      if (j >= 4 * half) break;
      const W low = sum[j / 4][j % 4], high = sum[j / 4 + half][j % 4];
      sum[j / 4][j % 4] =
          (lane & half ? high : low) + __shfl_xor_sync(~0u, lane & half ? low : high, half);
    }
  }
  return sum[0];
}

struct SharedLoadsTiling {
  Divider columns, rows;  // The blocks across an image of queries, and down it.
  Divider samples;        // Along one side of a window.
};

// `dots` is scratch, [queries, side, side]. Its taps outside the source are never touched.
template <class T, int N>
__global__ void __launch_bounds__(32 * kSharedLoadsWarps, 4)
    LookupDotSharedLoadsKernel(const __grid_constant__ Queries<Wide<T>> s,
                               const SharedLoadsTiling tiling, const Pack<T, N>* a,
                               const Pack<T, N>* b, Wide<T>* __restrict__ dots,
                               void* __restrict__ out, bool wide_out) {
  using W = Wide<T>;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, side = s.side();
  const int packs = s.queries.channels / N, width = s.queries.size[2], height = s.queries.size[1];
  Index n = blockIdx.x;
  const int x = 2 * (tiling.columns.Peel(n) * kSharedLoadsWarps + warp);
  const int y = 2 * tiling.rows.Peel(n);
  if (x >= width) return;
  // At an odd edge a query comes twice, and writes the same values twice.
  const auto query = [&](int u) {
    return (n * height + Min(y + u / 2, height - 1)) * width + Min(x + u % 2, width - 1);
  };

  // Every fourth lane holds the same query's window.
  const Index p = query(lane % 4);
  Index image;
  const LookupWindow<W> window = s.WindowOf(p, image);
  const SourceBox own = SourceBox::Of(s, window);
  SourceBox all = own.Join(own.OfLane(lane ^ 1));
  all = all.Join(all.OfLane(lane ^ 2));
  // Windows that lie far apart are taken one by one.
  const bool together = all.area() <= 4 * s.taps();

  const Pack<T, N>* queries[4];
  TF_OPS_UNROLL for (int u = 0; u < 4; ++u) queries[u] = a + query(u) * packs;
  for (int part = 0; part < (together ? 1 : 4); ++part) {
    const SourceBox box = together ? all : own.OfLane(part);
    const int count = box.area();
    for (int first = 0; first < count; first += 32) {
      const auto [px, py] = box.Pixel(Min(first + lane, count - 1));
      const Pack<W, 4> sums =
          DotWithFourQueries(queries, b + s.SourcePixel(n, px, py) * packs, packs);
      TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
        const int i = px - __shfl_sync(~0u, window.x, u), j = py - __shfl_sync(~0u, window.y, u);
        if (Within(i, side) && Within(j, side)) dots[(query(u) * side + j) * side + i] = sums[u];
      }
    }
  }
  __syncwarp();

  // The 8 lanes that hold a query's window interpolate its results.
  _Pragma("unroll 4") for (int k = lane / 4; k < s.weight_count(); k += 8) {
    const int column = tiling.samples.Divide(k), m = tiling.samples.Divide(column);
    const int ky = k - column * (side - 1), kx = column - m * (side - 1);
    W corners[4];
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
      const int i = kx + u % 2, j = ky + u / 2;
      corners[u] = s.InSource(window.x + i, window.y + j) ? dots[(p * side + j) * side + i] : 0;
    }
    StoreDot<T>(s.Interpolate(window, corners, corners + 2, m), out, p * s.weight_count() + k,
                wide_out);
  }
}

template <class T, int N>
void LaunchDotSharedLoads(const Gpu& gpu, const Queries<Wide<T>>& s, const LookupDotChoice& choice,
                          Array a, Array b, Array out, Pack<T, N>) {
  const SharedLoadsTiling tiling = {Divider(CeilDiv(s.queries.size[2], 2 * kSharedLoadsWarps)),
                                    Divider(CeilDiv(s.queries.size[1], 2)), Divider(s.side() - 1)};
  const Index blocks = s.queries.batch * tiling.rows.divisor * tiling.columns.divisor;
  auto* const dots = static_cast<Wide<T>*>(gpu.Scratch(s.count * s.taps() * sizeof(Wide<T>)));
  Launch(gpu, LookupDotSharedLoadsKernel<T, N>, {blocks, choice.needs.threads}, s, tiling,
         a.as<Pack<T, N>>(), b.as<Pack<T, N>>(), dots, out.data, out.type != a.type);
}

}  // namespace tf_ops::cuda
