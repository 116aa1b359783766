// LookupDot on tensor cores. Each warp multiplies the tile's queries with 32 pixels of their box,
// and keeps in shared memory the products that are taps. The block then interpolates the samples.
#pragma once

#include "cc/kernels/lookup/cuda/mma_tiles.cuh"

namespace tf_ops::cuda {

// The products of 32 queries with 32 pixels. Lane 4 g + t reads rows g, g + 8, g + 16 and g + 24 of
// both, 16 bytes at a time. That shuffles the channels, but in both factors alike.
template <class T>
struct DotsOfWarp {
  // sum[m][v][2 h + e] is the product of query 16 m + 8 h + g with pixel 8 v + 2 t + e.
  float sum[2][4][4] = {};

  // Each lane gives the number of one query of `a`, and of one pixel of `b`.
  TF_OPS_DEVICE DotsOfWarp(const uint4* a, int query, const uint4* b, int pixel, int packs) {
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    const uint4* rows[2][4];
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
      rows[0][u] = a + Index{__shfl_sync(~0u, query, g + 8 * u)} * packs + t;
      rows[1][u] = b + Index{__shfl_sync(~0u, pixel, g + 8 * u)} * packs + t;
    }
    // A round takes a whole cache line of each row, so that all its loads are in flight together.
    _Pragma("unroll 1") for (int c = 0; c < packs; c += 8) {
      uint4 loaded[2][2][4];
      TF_OPS_UNROLL for (int i = 0; i < 16; ++i) {
        const int half = i % 2, factor = i / 8, u = i / 2 % 4, at = c + 4 * half;
        loaded[half][factor][u] = at + t < packs ? Read(rows[factor][u] + at) : uint4{};
      }
      TF_OPS_UNROLL for (int step = 0; step < 4; ++step) {
        uint2 x[2][4];
        TF_OPS_UNROLL for (int i = 0; i < 8; ++i) {
          const uint4& all = loaded[step / 2][i / 4][i % 4];
          x[i / 4][i % 4] = RoundOperands<T>(step % 2 ? uint2{all.z, all.w} : uint2{all.x, all.y});
        }
        TF_OPS_UNROLL for (int i = 0; i < 8; ++i) {
          const uint2 upper = x[0][i / 4 * 2], lower = x[0][i / 4 * 2 + 1];
          MultiplyAccumulate<T>(sum[i / 4][i % 4], upper.x, lower.x, upper.y, lower.y, x[1][i % 4]);
        }
      }
    }
  }
};

template <class T>
__global__ void __launch_bounds__(MmaTile::kThreads, 2)
    LookupDotMmaKernel(const __grid_constant__ Queries<float> s, const PixelTiles tiles,
                       const Divider samples, const uint4* a, const uint4* b,
                       void* __restrict__ out, bool wide_out) {
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, side = s.side(), taps = s.taps();
  const int packs = s.queries.channels * sizeof(T) / 16;
  float* const dots = SharedAs<float>();  // [32, taps]. Those outside the source stay zero.
  const TilePixel query = tiles.OfLane(blockIdx.x);
  Index image;
  const LookupWindow<float> window = s.WindowOf(query.number, image);
  for (int i = threadIdx.x; i < 32 * taps; i += blockDim.x) dots[i] = 0;
  __syncthreads();

  const SourceBox own = query.present ? SourceBox::Of(s, window) : SourceBox::Empty();
  ForEachCluster(own, [&](const SourceBox& box, uint32_t members) {
    const int count = box.area();
    for (int first = 32 * warp; first < count; first += blockDim.x) {
      const int2 pixel = box.Pixel(Min(first + lane, count - 1));
      const DotsOfWarp<T> products(a, query.number, b, s.SourcePixel(image, pixel.x, pixel.y),
                                   packs);
      TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
        const int row = lane / 4 + 8 * u;
        const int2 origin = OfLane({window.x, window.y}, row);
        TF_OPS_UNROLL for (int i = 0; i < 8; ++i) {
          const int v = i / 2, e = i % 2, column = 8 * v + 2 * (lane % 4) + e;
          const int tap = TapAt(OfLane(pixel, column), origin, side);
          if (tap >= 0 && members >> row & 1 && first + column < count) {
            dots[row * taps + tap] = products.sum[u / 2][v][u % 2 * 2 + e];
          }
        }
      }
    }
  });
  __syncthreads();

  // Eight lanes interpolate each query's results.
  for (int row = threadIdx.x / 8; row < 32; row += blockDim.x / 8) {
    const int number = __shfl_sync(~0u, query.number, row);
    const int count = __shfl_sync(~0u, query.present, row) ? s.weight_count() : 0;
    const LookupWindow<float> of_row = s.WindowOf(number, image);
    for (int k = lane % 8; k < count; k += 8) {
      const int column = samples.Divide(k), m = samples.Divide(column);
      const int ky = k - column * (side - 1), kx = column - m * (side - 1);
      const float* const top = dots + row * taps + ky * side + kx;
      StoreDot<T>(s.Interpolate(of_row, top, top + side, m), out,
                  Index{number} * s.weight_count() + k, wide_out);
    }
  }
}

inline void LaunchDotMma(const Gpu& gpu, const Lookup& s, const LookupDotChoice& choice, Array a,
                         Array b, Array coords, Array out) {
  const PixelTiles tiles(s.queries);
  const Blocks blocks = {s.queries.batch * tiles.per_image(), choice.needs.threads,
                         choice.needs.shared_bytes};
  DispatchNarrowFloats(a.type, [&](auto element) {
    Launch(gpu, LookupDotMmaKernel<decltype(element)>, blocks, Queries<float>(s, coords), tiles,
           Divider(s.side() - 1), a.as<uint4>(), b.as<uint4>(), out.data, out.type != a.type);
  });
}

}  // namespace tf_ops::cuda
