// The sampling kernels that gather. Threads lie along the channels, so that each sampled pixel is
// one contiguous read; neighbouring pixels sample overlapping squares, which meet in the cache.
#include "cc/kernels/cuda/lookahead.cuh"
#include "cc/kernels/cuda/sample.cuh"

namespace tf_ops {
namespace cuda {
namespace {

// A flow seldom moves a pixel far, so warping reads its images roughly in order.
Lookahead Ahead(const Sampling& s, Array image, Blocks blocks) {
  return s.relative ? Lookahead(image, blocks.count) : Lookahead();
}

// 1 << shift lanes share a pixel's 2 x 2 cells. With radius 0 those are all, and are blended here.
template <class T, int N>
__global__ void DotKernel(const __grid_constant__ Sampler<T> s, const Pack<T, N>* a,
                          const Pack<T, N>* b, int shift, Divider blocks, Wide<T>* dots, T* out,
                          Lookahead a_ahead, Lookahead b_ahead) {
  using W = Wide<T>;
  a_ahead.Fetch(), b_ahead.Fetch();
  const int lane = threadIdx.x & ((1 << shift) - 1), packs = s.grid.channels / N;
  Index rest = ThreadIndex() >> shift;
  const int i = 2 * blocks.Peel(rest), j = 2 * blocks.Peel(rest);
  const Index p = Least(rest, s.pixels - 1);
  Index n = p;
  const Spot<W> spot = s.Find(n);
  const Pack<T, N>* other[4];
  bool inside[4];
  TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
    const int x = spot.x + i + u % 2, y = spot.y + j + u / 2;
    inside[u] = s.Inside(x, y);
    other[u] = b + s.SourcePixel(n, x, y) * packs;
  }
  W sum[4] = {};
  const int end = inside[0] || inside[1] || inside[2] || inside[3] ? packs : 0;
  _Pragma("unroll 4") for (int c = lane; c < end; c += 1 << shift) {
    const auto own = Cast<W>(Read(a + p * packs + c));
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
      const auto value = Cast<W>(inside[u] ? Read(other[u] + c) : Pack<T, N>{});
      TF_OPS_UNROLL for (int v = 0; v < N; ++v) sum[u] += own[v] * value[v];
    }
  }
  for (int distance = 1; distance < 1 << shift; distance *= 2) {
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) sum[u] += __shfl_xor_sync(~0u, sum[u], distance);
  }
  if (lane > 0 || rest >= s.pixels) return;
  TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
    sum[u] = inside[u] ? sum[u] : 0;
    if (dots) dots[p * s.cells() + (j + u / 2) * s.side() + i + u % 2] = sum[u];
  }
  for (int m = 0; m < s.derivative_count && !dots; ++m) {
    out[p * s.derivative_count + m] = s.Blend(spot, sum, sum + 2, m);
  }
}

template <class T>
__global__ void BlendKernel(const __grid_constant__ Sampler<T> s, const Wide<T>* dots,
                            Divider offsets, Divider derivatives, T* out) {
  const Index at = ThreadIndex();
  if (at >= s.pixels * s.weight_count()) return;
  Index p = at;
  const int ky = offsets.Peel(p), kx = offsets.Peel(p), m = derivatives.Peel(p);
  const Wide<T>* top = dots + p * s.cells() + ky * s.side() + kx;
  out[at] = s.Blend(s.Find(p), top, top + s.side(), m);
}

template <class T, int N>
void Dot(const Gpu& gpu, const Sampler<T>& s, Array a, Array b, Array out, Pack<T, N>) {
  using W = Wide<T>;
  int shift = 0;
  while (shift < 3 && s.grid.channels / N >= (N > 1 ? 2 : 4) << shift) ++shift;
  W* dots = s.radius ? static_cast<W*>(gpu.Scratch(s.pixels * s.cells() * sizeof(W))) : nullptr;
  const Blocks blocks = Threads(s.pixels * s.cells() / 4 << shift);
  Launch(gpu, DotKernel<T, N>, blocks, s, a.as<Pack<T, N>>(), b.as<Pack<T, N>>(), shift,
         Divider(s.side() / 2), dots, out.as<T>(), Ahead(s, a, blocks), Ahead(s, b, blocks));
  if (!dots) return;
  Launch(gpu, BlendKernel<T>, Threads(out.size), s, dots, Divider(s.side() - 1),
         Divider(s.derivative_count), out.as<T>());
}

// A thread takes every `lanes`th pack of a pixel. Without `shares` it warps: radius 0, weight 1.
template <class T, int N, bool kWarp>
__global__ void SumKernel(const __grid_constant__ Sampler<T> s, const Wide<T>* shares,
                          const Pack<T, N>* b, Divider lanes, Pack<T, N>* out, Lookahead ahead) {
  using W = Wide<T>;
  ahead.Fetch();
  Index p = ThreadIndex();
  const int lane = lanes.Peel(p), packs = s.grid.channels / N, side = kWarp ? 2 : s.side();
  if (p >= s.pixels) return;
  Index n = p;
  const Spot<W> spot = s.Find(n);
  for (int c = lane; c < packs; c += lanes.divisor) {
    Pack<W, N> sum;
    TF_OPS_UNROLL for (int v = 0; v < N; ++v) sum[v] = spot.lost ? NAN : 0;
    for (int j = 0; j < side; j += 2) {
      for (int i = 0; i < side; i += 2) {
        const Pack<T, N>* corner = b + s.SourcePixel(n, spot.x + i, spot.y + j) * packs + c;
        Pack<T, N> value[4];
        W share[4];
        TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
          const int dx = u % 2, dy = u / 2;
          const bool inside = s.Inside(spot.x + i + dx, spot.y + j + dy);
          value[u] = inside ? Read(corner + (dy * s.source.size[2] + dx) * packs) : Pack<T, N>{};
          share[u] = !inside ? 0
                     : kWarp ? spot.Share(0, 0, dx) * spot.Share(0, 1, dy)
                             : Read(shares + (p * side + j + dy) * side + i + dx);
        }
        TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
          TF_OPS_UNROLL for (int v = 0; v < N; ++v) sum[v] +=
              share[u] * static_cast<W>(value[u][v]);
        }
      }
    }
    out[p * packs + c] = Cast<T>(sum);
  }
}

template <class T, int N>
void Sum(const Gpu& gpu, const Sampler<T>& s, Array weights, Array b, Array out, Pack<T, N>) {
  const Index packs = s.grid.channels / N, lanes = N == 1 && packs < 8 ? 1 : packs;
  const Blocks blocks = Threads(s.pixels * lanes);
  Launch(gpu, weights.size ? SumKernel<T, N, false> : SumKernel<T, N, true>, blocks, s,
         weights.size ? CellWeights(gpu, s, weights) : nullptr, b.as<Pack<T, N>>(), Divider(lanes),
         out.as<Pack<T, N>>(), Ahead(s, b, blocks));
}

}  // namespace
}  // namespace cuda

void SampleDot(const Gpu& gpu, const Sampling& s, Array a, Array b, Array coords, Array out) {
  cuda::DispatchPack(s.grid.channels, a, b, [&](auto pack) {
    cuda::Dot(gpu, cuda::Sampler<typename decltype(pack)::Element>(s, coords), a, b, out, pack);
  });
}

void SampleSum(const Gpu& gpu, const Sampling& s, Array weights, Array b, Array coords, Array out) {
  cuda::DispatchPack(s.grid.channels, out, b, [&](auto pack) {
    cuda::Sum(gpu, cuda::Sampler<typename decltype(pack)::Element>(s, coords), weights, b, out,
              pack);
  });
}

}  // namespace tf_ops
