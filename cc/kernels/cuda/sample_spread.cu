// Spreading without atomics. A stable sort bins the pixels by where their square starts. The bins
// that reach one target pixel are then a few contiguous stretches, which its threads sum in order.
#include <cub/device/device_radix_sort.cuh>

#include "cc/kernels/cuda/sample.cuh"

namespace tf_ops {
namespace cuda {
namespace {

template <class T>
__global__ void KeyKernel(const Sampler<T> s, const Bins bins, uint32_t* keys, uint32_t* pixels) {
  const Index p = ThreadIndex();
  if (p >= s.pixels) return;
  Index n = p;
  const auto spot = s.Find(n);
  keys[p] = bins.Of(n, spot, s.side());
  pixels[p] = p;
}

__global__ void StartKernel(const uint32_t* keys, uint32_t pixels, Index bins, uint32_t* starts) {
  const Index bin = ThreadIndex();
  if (bin > bins) return;
  uint32_t lo = 0, hi = pixels;
  while (lo < hi) {
    const uint32_t middle = lo + (hi - lo) / 2;
    keys[middle] < bin ? lo = middle + 1 : hi = middle;
  }
  starts[bin] = lo;
}

struct Sorted {
  const uint32_t *keys, *pixels, *starts;
};

template <class T>
Sorted Sort(const Gpu& gpu, const Sampler<T>& s, const Bins& bins) {
  const Index count = RoundUp(s.pixels, 64);
  const Temporary memory(gpu, DType::kUint32, 4 * count + bins.count + 1);
  uint32_t* const words = memory.as<uint32_t>();
  cub::DoubleBuffer<uint32_t> keys(words, words + count),
      pixels(words + 2 * count, words + 3 * count);
  Launch(gpu, KeyKernel<T>, Threads(s.pixels), s, bins, keys.Current(), pixels.Current());
  size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    Check(cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, pixels, static_cast<int>(s.pixels),
                                          0, 64 - __builtin_clzll(bins.count), StreamOf(gpu)));
  };
  sort(nullptr);
  sort(gpu.Scratch(bytes));
  Launch(gpu, StartKernel, Threads(bins.count + 1), keys.Current(), s.pixels, bins.count,
         words + 4 * count);
  return {keys.Current(), pixels.Current(), words + 4 * count};
}

template <class T, int N>
__global__ void SpreadKernel(const Sorted sorted, const Bins bins, int side, const Wide<T>* shares,
                             const Pack<T, N>* a, Index pixels, int packs, Divider lanes,
                             Divider columns, Divider rows, Pack<T, N>* out) {
  using W = Wide<T>;
  Index n = ThreadIndex();
  const int c = lanes.Peel(n) * kPacks<N>;
  if (n >= pixels) return;
  out += n * packs + c;
  const int x = columns.Peel(n), y = rows.Peel(n);
  Pack<W, N> sum[kPacks<N>] = {};
  for (int j = 0; j < side; ++j) {
    // This pixel is cell (i, j) of the squares in bin last - i.
    const uint32_t last = bins.At(n, x + side - 1, y + side - 1 - j);
    const uint32_t end = Read(sorted.starts + last + 1);
    _Pragma("unroll 2") for (uint32_t k = Read(sorted.starts + last + 1 - side); k < end; ++k) {
      const Index p = Read(sorted.pixels + k);
      const W share = Read(shares + (p * side + j) * side + (last - Read(sorted.keys + k)));
      TF_OPS_UNROLL for (int u = 0; u < kPacks<N>; ++u) {
        const Pack<T, N> value = c + u < packs ? Read(a + p * packs + c + u) : Pack<T, N>{};
        TF_OPS_UNROLL for (int v = 0; v < N; ++v) sum[u][v] += share * static_cast<W>(value[v]);
      }
    }
  }
  TF_OPS_UNROLL for (int u = 0; u < kPacks<N>; ++u) {
    if (c + u < packs) out[u] = Cast<T>(sum[u]);
  }
}

template <class T, int N>
void Spread(const Gpu& gpu, const Sampler<T>& s, Array weights, Array a, Array out, Pack<T, N>) {
  const Bins bins(s);
  const Index pixels = out.size / s.grid.channels, packs = s.grid.channels / N;
  const Divider lanes(CeilDiv(packs, kPacks<N>));
  Launch(gpu, SpreadKernel<T, N>, Threads(pixels * lanes.divisor), Sort(gpu, s, bins), bins,
         s.side(), CellWeights(gpu, s, weights), a.as<Pack<T, N>>(), pixels, packs, lanes,
         Divider(s.source.size[2]), Divider(s.source.size[1]), out.as<Pack<T, N>>());
}

}  // namespace
}  // namespace cuda

void SampleSpread(const Gpu& gpu, const Sampling& s, Array weights, Array a, Array coords,
                  Array out) {
  if (a.size == 0) return Zero(gpu, out);
  const Index most = Most(cuda::Bins(s).count, coords.size / 2);
  Require(most < INT_MAX, "on a GPU, the images must have fewer than ", INT_MAX,
          " pixels in all, got ", most);
  if (cuda::SpreadToCorners(gpu, s, weights, a, coords, out)) return;
  cuda::DispatchPack(s.grid.channels, out, a, [&](auto pack) {
    cuda::Spread(gpu, cuda::Sampler<typename decltype(pack)::Element>(s, coords), weights, a, out,
                 pack);
  });
}

}  // namespace tf_ops
