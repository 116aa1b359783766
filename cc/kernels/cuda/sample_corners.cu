// Spreading with radius 0, as in a warp's gradient. Counters bin the pixels by where they land,
// which is quicker than a sort but leaves each bin in any order. A thread sums one bin into its
// four corners, in a way that does not depend on that order. A warp walks down a few neighbouring
// columns of bins, and passes the corners on to their pixels.
#include <cub/device/device_scan.cuh>

#include "cc/kernels/cuda/sample.cuh"

namespace tf_ops::cuda {
namespace {

constexpr int kRows = 8, kAtOnce = 3, kFew = 48;

using Corners = Pack<float, 4>;

// Bin b has entries [ends[b - 1], ends[b]).
struct Binned {
  uint32_t *ends, *pixels;
  Corners* shares;
};

// Counts each bin's pixels into `ends`, or places them where `ends` points and moves it on.
template <class T, bool kPlace>
__global__ void BinKernel(const __grid_constant__ Sampler<T> s, const Bins bins, const T* weights,
                          const Binned binned) {
  const Index p = ThreadIndex();
  if (p >= s.pixels) return;
  Index n = p;
  const auto spot = s.Find(n);
  const uint32_t bin = bins.Of(n, spot, 2);
  if (bin == bins.count) return;
  const uint32_t k = atomicAdd(binned.ends + bin, 1);
  if (!kPlace) return;
  binned.shares[k] = s.Corners(spot, weights + p * s.derivative_count);
  binned.pixels[k] = p;
}

// One wide pack of a pixel's channels, or up to four single ones.
template <class T, int N>
struct Channels {
  static constexpr int kCount = kPacks<N> * N;
  using Sums = Pack<Pack<float, kCount>, 4>;

  const Pack<T, N>* first;
  uint32_t pitch;  // In bytes.
  int packs;       // That exist.

  TF_OPS_DEVICE Pack<float, kCount> operator[](uint32_t pixel) const {
    Pack<float, kCount> values;
    TF_OPS_UNROLL for (int u = 0; u < kPacks<N>; ++u) {
      const Pack<T, N> pack = u < packs ? Read(Advance(first, pixel, pitch) + u) : Pack<T, N>{};
      TF_OPS_UNROLL for (int v = 0; v < N; ++v) values[u * N + v] = pack[v];
    }
    return values;
  }
};

// In the order of the pixels. Each round looks through the bin for the next kAtOnce.
template <class C>
TF_OPS_DEVICE auto SumFew(const Binned& binned, const C& a, uint32_t begin, uint32_t end) {
  typename C::Sums sums = {};
  int taken = -1;
  _Pragma("unroll 1") for (int left = end - begin; left > 0; left -= kAtOnce) {
    int2 next[kAtOnce];  // Pixels and their entries.
    TF_OPS_UNROLL for (int2& slot : next) slot = {INT_MAX, 0};
    _Pragma("unroll 1") for (uint32_t k = begin; k < end; k += kAtOnce) {
      TF_OPS_UNROLL for (int e = 0; e < kAtOnce; ++e) {
        int2 entry = make_int2(k + e < end ? Read(binned.pixels + k + e) : INT_MAX, k + e);
        if (entry.x <= taken) entry.x = INT_MAX;
        TF_OPS_UNROLL for (int2& slot : next) {
          const int2 held = slot;
          if (entry.x < held.x) slot = entry, entry = held;
        }
      }
    }
    taken = next[kAtOnce - 1].x;
    Corners share[kAtOnce] = {};
    decltype(a[0]) values[kAtOnce] = {};
    TF_OPS_UNROLL for (int e = 0; e < kAtOnce; ++e) {
      if (e < left) share[e] = Read(binned.shares + next[e].y), values[e] = a[next[e].x];
    }
    TF_OPS_UNROLL for (int i = 0; i < kAtOnce * 4 * C::kCount; ++i) {
      const int v = i % C::kCount, corner = i / C::kCount % 4, e = i / C::kCount / 4;
      sums[corner][v] += share[e][corner] * values[e][v];
    }
  }
  return sums;
}

// Any number of entries. A first pass finds the largest term, and the second rounds each to a grid
// on which doubles add exactly. With an infinity or a NaN the sum is one too, in any order.
template <class C>
__device__ __noinline__ Pack<float, 4> SumMany(const Binned binned, const C a, uint32_t begin,
                                               uint32_t end, int v) {
  float largest[4] = {};
  double sums[4] = {}, shift[4] = {};
  const auto each = [&](const auto& f) {
    _Pragma("unroll 4") for (uint32_t k = begin; k < end; ++k) {
      const Corners share = Read(binned.shares + k);
      const auto* const pixel = Advance(a.first, Read(binned.pixels + k), a.pitch);
      const float value = Read(pixel->v + v);
      TF_OPS_UNROLL for (int i = 0; i < 4; ++i) f(i, share[i] * value);
    }
  };
  each(
      [&](int i, float term) { largest[i] = fmaxf(largest[i], isfinite(term) ? fabsf(term) : 0); });
  TF_OPS_UNROLL for (int i = 0; i < 4; ++i) shift[i] = 4.0 * largest[i] * (end - begin);
  each([&](int i, float term) { sums[i] += (term + shift[i]) - shift[i]; });
  return {{static_cast<float>(sums[0]), static_cast<float>(sums[1]), static_cast<float>(sums[2]),
           static_cast<float>(sums[3])}};
}

struct Grid {
  int lane_bits, packs, width, height;
  Divider channel_tiles, columns, bands;
  Index warps;
};

template <class T, int N>
__global__ void __launch_bounds__(kSampleThreads, N > 4 ? 2 : 3)
    CornersKernel(const Binned binned, const Bins bins, const Grid g, const Pack<T, N>* a,
                  Pack<T, N>* out) {
  using C = Channels<T, N>;
  Index n = ThreadIndex() / 32;
  if (n >= g.warps) return;
  const int lanes = 1 << g.lane_bits, column = threadIdx.x % 32 >> g.lane_bits,
            last = (32 >> g.lane_bits) - 1;
  const int c = (g.channel_tiles.Peel(n) * lanes + (threadIdx.x & (lanes - 1))) * kPacks<N>;
  const int x = g.columns.Peel(n) * last + column, y0 = g.bands.Peel(n) * kRows;
  const int y1 = Least(y0 + kRows, g.height);
  const C channels = {a + c, static_cast<uint32_t>(g.packs * sizeof(*a)), g.packs - c};
  const uint32_t* ends = binned.ends + bins.At(n, Least(x, g.width), y0);
  uint2 next = {Read(ends - 1), Read(ends)};
  float above[C::kCount] = {};
  for (int y = y0; y <= y1; ++y) {
    const uint32_t begin = next.x, end = next.y;
    ends += bins.width;
    if (y < y1) next = {Read(ends - 1), Read(ends)};
    auto sums = SumFew(binned, channels, begin, end - begin > kFew ? begin : end);
    if (end - begin > kFew) {
      TF_OPS_UNROLL for (int v = 0; v < C::kCount; ++v) {
        if (v / N >= channels.packs) break;
        const Corners many = SumMany(binned, channels, begin, end, v);
        TF_OPS_UNROLL for (int i = 0; i < 4; ++i) sums[i][v] = many[i];
      }
    }
    Pack<T, N>* const to = out + ((n * g.height + y - 1) * g.width + x) * g.packs + c;
    TF_OPS_UNROLL for (int u = 0; u < kPacks<N>; ++u) {
      Pack<T, N> result;
      TF_OPS_UNROLL for (int v = 0; v < N; ++v) {
        const int i = u * N + v;
        result[v] = above[i] + (sums[1][i] + __shfl_down_sync(~0u, sums[0][i], lanes));
        above[i] = sums[3][i] + __shfl_down_sync(~0u, sums[2][i], lanes);
      }
      if (y > y0 && column < last && x < g.width && u < channels.packs) to[u] = result;
    }
  }
}

template <class T>
Binned Bin(const Gpu& gpu, const Sampler<T>& s, const Bins& bins, Array weights) {
  // A zero lies before the first end, which stays aligned for the scan.
  const Temporary ends(gpu, DType::kUint32, 32 + bins.count), pixels(gpu, DType::kUint32, s.pixels);
  const Temporary shares(gpu, DType::kFloat32, 4 * s.pixels);
  const Binned binned = {ends.as<uint32_t>() + 32, pixels.as<uint32_t>(), shares.as<Corners>()};
  Zero(gpu, ends);
  Launch(gpu, BinKernel<T, false>, Threads(s.pixels), s, bins, weights.as<T>(), binned);
  size_t bytes = 0;
  const auto scan = [&](void* scratch) {
    Check(cub::DeviceScan::ExclusiveSum(scratch, bytes, binned.ends, static_cast<int>(bins.count),
                                        StreamOf(gpu)));
  };
  scan(nullptr);
  scan(gpu.Scratch(bytes));
  Launch(gpu, BinKernel<T, true>, Threads(s.pixels), s, bins, weights.as<T>(), binned);
  return binned;
}

}  // namespace

bool SpreadToCorners(const Gpu& gpu, const Sampling& s, Array weights, Array a, Array coords,
                     Array out) {
  if (s.radius > 0 || !IsNarrowFloat(out.type) || s.grid.channels > 1 << 28) return false;
  DispatchPack(s.grid.channels, out, a, [&](auto pack) {
    using T = typename decltype(pack)::Element;
    constexpr int N = sizeof(pack) / sizeof(T);
    if constexpr (sizeof(T) <= 4) {
      const int packs = s.grid.channels / N, lanes = CeilDiv(packs, kPacks<N>);
      Grid g = {lanes >= 4 ? 2 : lanes >= 2, packs, static_cast<int>(s.source.size[2]),
                static_cast<int>(s.source.size[1])};
      g.channel_tiles = Divider(CeilDiv(lanes, 1 << g.lane_bits));
      g.columns = Divider(CeilDiv(g.width, (32 >> g.lane_bits) - 1));
      g.bands = Divider(CeilDiv(g.height, kRows));
      g.warps = s.source.batch * g.bands.divisor * g.columns.divisor * g.channel_tiles.divisor;
      const Bins bins(s);
      Launch(gpu, CornersKernel<T, N>, Threads(32 * g.warps),
             Bin(gpu, Sampler<T>(s, coords), bins, weights), bins, g, a.as<Pack<T, N>>(),
             out.as<Pack<T, N>>());
    }
  });
  return true;
}

}  // namespace tf_ops::cuda
