// What all the sampling kernels need: each query's window, and the weights on its taps.
#pragma once

#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/cuda/prefetch.cuh"
#include "cc/kernels/core/cuda/shared.cuh"
#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/lookup/choose.h"

namespace tf_ops::cuda {

inline Blocks BlocksFor(Index threads, const GpuNeeds& needs = {kLookupThreads}) {
  return {CeilDiv(threads, needs.threads), needs.threads, needs.shared_bytes};
}

// A flow seldom moves a pixel far, so warping reads its images roughly in order.
inline L2Prefetch PrefetchIfWarping(const Lookup& s, Array image, const Blocks& blocks) {
  return s.relative ? L2Prefetch(image, blocks.count) : L2Prefetch();
}

// The weights, from some element on, read as W. They are few beside the images, so their type is
// tested as they are read, and the kernels that read them are not compiled for each.
template <class W>
struct AnyWeights {
  const void* data;
  DType type;
  Index first = 0;

  TF_OPS_DEVICE AnyWeights From(Index element) const { return {data, type, element}; }

  TF_OPS_DEVICE W operator[](int i) const {
    if (sizeof(W) == 8 || type == DType::kFloat32) {
      return Read(static_cast<const W*>(data) + first + i);
    }
    const uint16_t bits = Read(static_cast<const uint16_t*>(data) + first + i);
    return type == DType::kFloat16 ? __half2float(__ushort_as_half(bits))
                                   : __bfloat162float(__ushort_as_bfloat16(bits));
  }

  // Zeros stand for those at a negative index. The loads are all under way before any is used.
  template <int N>
  TF_OPS_DEVICE Pack<W, N> Gather(const int (&indices)[N]) const {
    const auto load = [&](auto zero) {
      Pack<decltype(zero), N> loaded;
      const auto* const from = static_cast<const decltype(zero)*>(data) + first;
      TF_OPS_UNROLL for (int u = 0; u < N; ++u) {
        loaded[u] = indices[u] >= 0 ? Read(from + indices[u]) : zero;
      }
      return loaded;
    };
    if (sizeof(W) == 8 || type == DType::kFloat32) return load(W{});
    return Cast<W>(type == DType::kFloat16 ? Cast<float>(load(__half{}))
                                           : Cast<float>(load(__nv_bfloat16{})));
  }
};

// The geometry and the coordinates. Queries are numbered through the whole batch.
template <class W>
struct Queries : Lookup {
  const W* coords;
  Index count;
  Divider columns, rows;

  Queries(const Lookup& s, Array coordinates)
      : Lookup(s),
        coords(coordinates.as<W>()),
        count(s.query_count()),
        columns(s.queries.size[2]),
        rows(s.queries.size[1]) {}

  // The window of query `p`. It also gives the number of the query's image.
  TF_OPS_DEVICE LookupWindow<W> WindowOf(Index p, Index& image) const {
    const W u = Read(coords + 2 * p), v = Read(coords + 2 * p + 1);
    image = p;
    const int x = columns.Peel(image), y = rows.Peel(image);
    return Locate(x, y, u, v);
  }

  // With radius 0: what a query's weights put on its four taps, in row-major order.
  TF_OPS_DEVICE Pack<W, 4> CornerWeights(const LookupWindow<W>& window,
                                         const AnyWeights<W>& weights) const {
    Pack<W, 4> corners = {};
    _Pragma("unroll 1") for (int m = 0; m < derivative_count; ++m) {
      const W weight = weights[m];
      TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
        corners[u] += weight * window.AxisWeight(derivatives[m], 0, u % 2) *
                      window.AxisWeight(derivatives[m], 1, u / 2);
      }
    }
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) corners[u] *= static_cast<W>(factor);
    return corners;
  }

  TF_OPS_DEVICE bool InSource(int x, int y) const {
    return Within(x, source.size[2]) && Within(y, source.size[1]);
  }
  TF_OPS_DEVICE Index SourcePixel(Index image, int x, int y) const {
    return (image * source.size[1] + y) * source.size[2] + x;
  }
};

// LookupDot writes the images' type T, or with `wide` the type that it sums in.
template <class T>
TF_OPS_DEVICE void StoreDot(Wide<T> value, void* out, Index at, bool wide) {
  if (kIsHalf<T> && !wide) {
    static_cast<T*>(out)[at] = value;
  } else {
    static_cast<Wide<T>*>(out)[at] = value;
  }
}

// A thread takes 2 x 2 taps of a query, on which 3 x 3 samples have a weight. `pairs` divides by
// half of the window's side.
template <class W>
__global__ void LookupTapWeightsKernel(const __grid_constant__ Queries<W> s,
                                       const AnyWeights<W> weights, Divider pairs, W* out,
                                       int2* origins) {
  Index p = ThreadIndex(), image;
  const int i = 2 * pairs.Peel(p), j = 2 * pairs.Peel(p), n = s.side() - 1;
  if (p >= s.count) return;
  const LookupWindow<W> window = s.WindowOf(p, image);
  if (origins && i + j == 0) origins[p] = {window.x, window.y};
  int samples[9];
  TF_OPS_UNROLL for (int u = 0; u < 9; ++u) {
    const int kx = i - 1 + u / 3, ky = j - 1 + u % 3;
    samples[u] = Within(kx, n) & Within(ky, n) ? kx * n + ky : -1;
  }
  Pack<W, 2> rows[2] = {};
  _Pragma("unroll 1") for (int m = 0; m < s.derivative_count; ++m) {
    const auto near = weights.From(p * s.weight_count() + m * n * n).Gather(samples);
    TF_OPS_UNROLL for (int u = 0; u < 16; ++u) {
      // The tap is in column x and row y, and lies after or before the sample along each axis.
      const int y = u / 8, x = u / 4 % 2, after_x = 1 - u / 2 % 2, after_y = 1 - u % 2;
      rows[y][x] += near[3 * (x + 1 - after_x) + y + 1 - after_y] *
                    window.AxisWeight(s.derivatives[m], 0, after_x) *
                    window.AxisWeight(s.derivatives[m], 1, after_y);
    }
  }
  const W factor = s.factor;
  TF_OPS_UNROLL for (int y = 0; y < 2; ++y) {
    W* const to = out + p * s.taps() + (j + y) * s.side() + i;
    *reinterpret_cast<Pack<W, 2>*>(to) = {{rows[y][0] * factor, rows[y][1] * factor}};
  }
}

// Moves the weights from the samples onto the taps: [queries, side, side], in scratch memory.
// `origins`, if given, gets the first tap of each query's window.
template <class W>
const W* TapWeights(const Gpu& gpu, const Queries<W>& s, Array weights, int2* origins = nullptr) {
  W* const out = static_cast<W*>(gpu.Scratch(s.count * s.taps() * sizeof(W)));
  Launch(gpu, LookupTapWeightsKernel<W>, BlocksFor(s.count * s.taps() / 4), s,
         {weights.data, weights.type}, Divider(s.side() / 2), out, origins);
  return out;
}

}  // namespace tf_ops::cuda
