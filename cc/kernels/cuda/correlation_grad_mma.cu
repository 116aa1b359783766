// Both gradients of a correlation on tensor cores. A block takes one tile, and up to 128 channels,
// through every bundle. A warp gathers the bundle's weights into its table, where they lie among
// zeros as the banded matrix of each strip.
#include "cc/kernels/cuda/correlation_mma.cuh"

namespace tf_ops::cuda {
namespace mma {
namespace {

// A table's rows are the warp's pixels, and its columns are the strips' places. The second group's
// rows start 8 places late, so that an offset's weights lie on one diagonal.
template <class T>
constexpr int kMostStrips = sizeof(T) == 2 ? kStrips : 6;
template <class T>
constexpr int kPitch = kMostStrips<T> * kStripWidth + 16 / sizeof(T);
template <class T>
constexpr int kTableBytes = kWarpPixels * kPitch<T> * sizeof(T) + 16;

template <class T>
struct Problem {
  Tiling tiling;
  Pitches grad_pitch, out_pitch;
  const T* grad;
  Features other;
  T* out;
  Index channels;
  float scale;
  bool of_b, packed_out;
  Divider channel_tiles, stride;
  Lookahead grad_ahead, other_ahead;
};

// The weights of b's gradient lie at the sources, and those of a's at the destinations. Where those
// are outside the image any weight will do, for it meets a zero or makes a result that is not
// stored, so a near one is read instead.
//
// With channels last, the lanes take offsets and step through the gradient's pixels together, so
// that their loads are contiguous: each takes at turn u its pixel whose step is u modulo 16.
template <bool kOfB, class T>
TF_OPS_DEVICE void GatherBySlot(const Problem<T>& p, const Bundle& bundle, const Seat& seat,
                                const T* own, T* table) {
  const PhaseTiles& t = p.tiling.tiles;
  const int pitch = p.grad_pitch.x, count = bundle.slot_count;
  _Pragma("unroll 1") for (int j = threadIdx.x % 32; j < RoundUp(count, 32); j += 32) {
    const Pack<uint8_t, 2> slot = bundle.slots[Least(j, count - 1)];
    const Bundle::Member& run = bundle.runs[slot[0]];
    // Runs lag behind each other too, which spreads their stores over the banks.
    const int lag = kOfB * (slot[1] + 2 * slot[0]);
    T* const to = table + run.strip * kStripWidth + slot[1];
    const T* from = own + (run.k + slot[1] * run.k_step);
    int first = 0, last = j < count ? seat.pixels - 1 : 0;
    if constexpr (kOfB) {
      const int x = seat.at.x + run.dx + slot[1] * t.stride;
      first = p.stride.Divide(Most(-x, 0) + t.stride - 1);
      last = static_cast<int>(p.stride.Divide(Most(t.columns - x, 0) + t.stride - 1)) - 1 - first;
      const bool inside = Within(seat.at.y + run.dy, t.rows) && last >= 0 && j < count;
      from += inside ? (run.shift + (slot[1] + first) * t.stride) * pitch : 0;
      last = inside ? last : 0;
    }
    T loaded[kWarpPixels];
    TF_OPS_UNROLL for (int u = 0; u < kWarpPixels; ++u) {
      const int i = Clamp(((u - lag) & (kWarpPixels - 1)) - first, last);
      loaded[u] = *Advance(from, i, t.stride * pitch * sizeof(T));
    }
    __syncwarp();  // Keeps every load ahead of the stores, which it would not do for Read.
    if (j >= count) continue;
    TF_OPS_UNROLL for (int u = 0; u < kWarpPixels; ++u) {
      to[((u - lag) & (kWarpPixels - 1)) * (kPitch<T> + 1)] = Operand(loaded[u]);
    }
  }
}

// With channels first, the lanes take pixels.
template <class T>
TF_OPS_DEVICE void GatherByPixel(const Problem<T>& p, const Bundle& bundle, const Seat& seat,
                                 const T* own, T* table) {
  constexpr int kAtOnce = 8;
  const PhaseTiles& t = p.tiling.tiles;
  const int pixel = threadIdx.x % kWarpPixels, count = bundle.slot_count;
  table += pixel * (kPitch<T> + 1);
  _Pragma("unroll 1") for (int first = threadIdx.x % 32 / kWarpPixels; first < count;
                           first += 2 * kAtOnce) {
    T loaded[kAtOnce];
    int places[kAtOnce];
    TF_OPS_UNROLL for (int u = 0; u < kAtOnce; ++u) {
      const Pack<uint8_t, 2> slot = bundle.slots[Least(first + 2 * u, count - 1)];
      const Bundle::Member run = bundle.runs[slot[0]];
      const int along = (pixel + p.of_b * slot[1]) * t.stride;
      const bool inside = Within(seat.at.x + p.of_b * run.dx + along, t.columns) &
                          Within(seat.at.y + p.of_b * run.dy, t.rows);
      const T* from =
          own + (p.of_b ? run.shift : 0) + along + (run.k + slot[1] * run.k_step) * p.grad_pitch.c;
      loaded[u] = Read(inside ? from : own);
      places[u] = run.strip * kStripWidth + slot[1];
    }
    TF_OPS_UNROLL for (int u = 0; u < kAtOnce; ++u) {
      if (first + 2 * u < count) table[places[u]] = Operand(loaded[u]);
    }
  }
}

template <class T>
TF_OPS_DEVICE void Gather(const Problem<T>& p, const Bundle& bundle, const Seat& seat, T* table) {
  __syncwarp();
  TF_OPS_UNROLL for (int i = 0; i < kTableBytes<T> / 16; i += 32) {
    if (const int unit = i + threadIdx.x % 32; unit < kTableBytes<T> / 16)
      reinterpret_cast<uint4*>(table)[unit] = {};
  }
  __syncwarp();
  const T* const own = p.grad + p.grad_pitch.At(seat.at.n, seat.at.z, seat.at.y, seat.at.x);
  if (p.grad_pitch.c > 1) return GatherByPixel(p, bundle, seat, own, table);
  p.of_b ? GatherBySlot<true>(p, bundle, seat, own, table)
         : GatherBySlot<false>(p, bundle, seat, own, table);
}

// Adds one strip's share of a chunk. A result's rows are channels and its columns are pixels.
template <class T>
TF_OPS_DEVICE void Accumulate(float (&sum)[4 / sizeof(T)][2][4], const T* band,
                              const char* source) {
  const int lane = threadIdx.x % 32;
  // Group g's weights for 32 bytes of places.
  const auto weights = [&](int g, int half) {
    const T* row = band + (g * kGroup + lane % 8) * kPitch<T> + g * kGroup;
    return LoadTwo<false>(__cvta_generic_to_shared(row) + 32 * half + lane / 8 % 2 * 16);
  };
  if constexpr (sizeof(T) == 2) {
    const uint2 w[] = {weights(0, 0), weights(1, 0)};
    TF_OPS_UNROLL for (int m = 0; m < 2; ++m) {
      const uint32_t at = __cvta_generic_to_shared(source) + UnitAt(lane % 8, 2 * m + lane / 8 % 2);
      uint2 v[3];
      TF_OPS_UNROLL for (int i = 0; i < 3; ++i) v[i] = LoadTwo<true>(at + i * kGroup * kCellBytes);
      TF_OPS_UNROLL for (int g = 0; g < 2; ++g) {
        Multiply<T>(sum[m][g], v[g].x, v[g].y, v[g + 1].x, v[g + 1].y, w[g]);
      }
    }
  } else {
    uint2 v[6];  // Two neighbouring channels of every fourth pixel.
    TF_OPS_UNROLL for (int i = 0; i < 6; ++i) {
      const int at =
          i / 2 * kGroup * kCellBytes + UnitAt(i % 2 * 4 + lane % 4, lane / 8) + lane / 4 % 2 * 8;
      v[i] = Operands<T>(*reinterpret_cast<const uint2*>(source + at));
    }
    TF_OPS_UNROLL for (int half = 0; half < 2; ++half) {
      TF_OPS_UNROLL for (int g = 0; g < 2; ++g) {
        const uint2 left = v[2 * (g + half)], right = v[2 * (g + half) + 1];
        Multiply<T>(sum[0][g], left.x, left.y, right.x, right.y, weights(g, half));
      }
    }
  }
}

// The zeros around a band turn an infinity into NaN for pixels that never meet it, so a result that
// is not finite is summed again, plainly.
template <class T>
__device__ __noinline__ float PlainSum(const Problem<T>& p, PhaseTiles::Corner to, Index c) {
  const PhaseTiles& t = p.tiling.tiles;
  float sum = 0;
  for (int b = 0; b < p.tiling.bundle_count; ++b) {
    const Bundle& bundle = p.tiling.bundles[b];
    for (const auto* run = bundle.runs; run < bundle.runs + bundle.run_count; ++run) {
      const int z = to.z + run->dz, y = to.y + run->dy;
      if (!Within(z, t.depth) || !Within(y, t.rows)) continue;
      const T* const weights = p.grad + p.grad_pitch.At(to.n, to.z, to.y, to.x) +
                               run->k * p.grad_pitch.c + p.of_b * run->shift * p.grad_pitch.x;
      for (int i = 0; i < run->count; ++i) {
        const int x = to.x + run->dx + i * t.stride;
        if (!Within(x, t.columns)) continue;
        const float weight =
            weights[i * (run->k_step * p.grad_pitch.c + p.of_b * t.stride * p.grad_pitch.x)];
        const float value =
            static_cast<const T*>(p.other.data)[t.Pixel(to.n, z, y, x) * p.other.pitch + c];
        sum += weight * value;
      }
    }
  }
  return sum * p.scale;
}

// Turns the sums through the table, to be written contiguously.
template <class T, int kChunks>
TF_OPS_DEVICE void Write(const Problem<T>& p, const Seat& seat, int c0,
                         const float (&sum)[kChunks][4 / sizeof(T)][2][4], T* table) {
  constexpr int kUnit = 16 / sizeof(T), kChannels = kChunks * kChunk<T>, kRow = kChannels + kUnit;
  static_assert(kRow <= kPitch<T>);
  const PhaseTiles& t = p.tiling.tiles;
  const int lane = threadIdx.x % 32, channels = Least<int>(p.channels - c0, kChannels);
  float probe = 0;
  __syncwarp();
  TF_OPS_UNROLL for (int i = 0; i < kChannels / 2; ++i) {
    const int m = i / 8, g = i / 4 % 2, e = i % 4;
    const int c = 16 * m + (sizeof(T) == 2 ? e / 2 * 8 + lane / 4 : lane / 4 * 2 + e / 2);
    const float value = sum[m / (4 / sizeof(T))][m % (4 / sizeof(T))][g][e];
    table[(g * kGroup + lane % 4 * 2 + e % 2) * kRow + c] = value * p.scale;
    probe += value;
  }
  __syncwarp();
  if (__any_sync(~0u, !isfinite(probe))) {
    _Pragma("unroll 1") for (int i = lane; i < seat.pixels * kChannels; i += 32) {
      const int pixel = i / kChannels, c = i % kChannels;
      T& cell = table[pixel * kRow + c];
      if (c >= channels || isfinite(float{cell})) continue;
      cell = PlainSum(p, {seat.at.n, seat.at.z, seat.at.y, seat.at.x + pixel * t.stride}, c0 + c);
    }
    __syncwarp();
  }
  T* const out =
      p.out + p.out_pitch.At(seat.at.n, seat.at.z, seat.at.y, seat.at.x) + c0 * p.out_pitch.c;
  const Index step = t.stride * p.out_pitch.x;
  if (p.packed_out) {
    constexpr int kUnits = kChannels / kUnit;
    const int first = lane / kUnits, c = lane % kUnits * kUnit;
    T* to = out + first * step + c;
    TF_OPS_UNROLL for (int i = 0; i < kWarpPixels; i += 32 / kUnits, to += 32 / kUnits * step) {
      const uint4 unit = *reinterpret_cast<const uint4*>(table + (first + i) * kRow + c);
      if (first + i < seat.pixels && c < channels) *reinterpret_cast<uint4*>(to) = unit;
    }
  } else if (p.out_pitch.c > 1) {
    const int pixel = lane % kWarpPixels;
    _Pragma("unroll 4") for (int c = lane / kWarpPixels; c < channels && pixel < seat.pixels;
                             c += 2) {
      out[pixel * step + c * p.out_pitch.c] = table[pixel * kRow + c];
    }
  } else {
    for (int c = lane; c < channels; c += 32) {
      _Pragma("unroll 4") for (int i = 0; i < seat.pixels; ++i) out[i * step + c] =
          table[i * kRow + c];
    }
  }
}

template <class T, int kChannels>
__global__ void __launch_bounds__(32 * kWarps, kChannels * sizeof(T) <= kCellBytes ? 3 : 2)
    Kernel(const __grid_constant__ Problem<T> p) {
  constexpr int kChunks = kChannels / kChunk<T>;
  extern __shared__ __align__(128) char shared[];
  const PhaseTiles& t = p.tiling.tiles;
  T* const table = reinterpret_cast<T*>(shared + threadIdx.x / 32 * kTableBytes<T>);
  char* const stages = shared + kWarps * kTableBytes<T>;
  p.grad_ahead.Fetch();
  p.other_ahead.Fetch();
  Index tile = blockIdx.x;
  const int c0 = p.channel_tiles.Peel(tile) * kChannels;
  const Seat seat(p.tiling, tile);
  const int chunks = Least(CeilDiv(static_cast<int>(p.channels) - c0, kChunk<T>), kChunks);
  auto copy = SourcesOf<T>(t, p.other, p.tiling.bundles[0], seat.tile);
  const auto fetch = [&](int chunk, int turn) {
    copy(c0 + chunk * kChunk<T>, p.other.pitch, __cvta_generic_to_shared(stages + turn));
  };

  float sum[kChunks][4 / sizeof(T)][2][4] = {};
  fetch(0, 0);
  for (int b = 0, turn = 0; b < p.tiling.bundle_count; ++b) {
    const Strips strips(t, p.tiling.bundles[b], seat);
    if (strips.present) Gather(p, p.tiling.bundles[b], seat, table);
    TF_OPS_UNROLL for (int j = 0; j < kChunks; ++j) {
      if (j >= chunks) break;
      AwaitStage();
      if (j + 1 < chunks) {
        fetch(j + 1, p.tiling.stage_bytes - turn);
      } else if (b + 1 < p.tiling.bundle_count) {
        copy = SourcesOf<T>(t, p.other, p.tiling.bundles[b + 1], seat.tile);
        fetch(0, p.tiling.stage_bytes - turn);
      }
      TF_OPS_UNROLL for (int s = 0; s < kMostStrips<T>; ++s) {
        const char* const source = stages + turn + strips.Start(s);
        if (strips.present >> s & 1) Accumulate<T>(sum[j], table + s * kStripWidth, source);
      }
      turn = p.tiling.stage_bytes - turn;
    }
  }
  Write<T>(p, seat, c0, sum, table);
}

}  // namespace
}  // namespace mma

void CorrelationGradMma(const Gpu& gpu, const Correlation& c, bool of_b, Array grad, Array other,
                        Array out) {
  using namespace mma;
  const Image& image = c.features;
  const std::vector<Run> runs = c.Reaching(kLongestRun, of_b);
  if (runs.empty()) return Zero(gpu, out);
  DispatchNarrowFloats(out.type, [&](auto t) {
    using T = decltype(t);
    constexpr int kWidest = 4 * kChunk<T>, kTables = kWarps * kTableBytes<T>,
                  kUnit = 16 / sizeof(T);
    const int channels = image.channels <= 32                               ? 32
                         : image.channels <= 64 || image.channels > kWidest ? 64
                                                                            : kWidest;
    Problem<T> p = {MakeTiling(gpu, c, runs, kMostStrips<T>, SharedMemoryLimit() - kTables),
                    Pitches(c.volume),
                    Pitches(image),
                    grad.as<T>(),
                    AsFeatures(gpu, image, other),
                    out.as<T>(),
                    image.channels,
                    static_cast<float>(c.scale),
                    of_b,
                    image.inner() % kUnit == 0 && Aligned(out, kUnit),
                    Divider(CeilDiv(image.channels, channels)),
                    Divider(c.stride)};
    const auto kernel = channels == 32   ? Kernel<T, 32>
                        : channels == 64 ? Kernel<T, 64>
                                         : Kernel<T, kWidest>;
    const Index blocks = p.tiling.tiles.count * p.channel_tiles.divisor;
    p.grad_ahead = {grad, blocks}, p.other_ahead = {other, blocks};
    const int stages = p.tiling.bundle_count > 1 || image.channels > kChunk<T> ? 2 : 1;
    Launch(gpu, kernel, {blocks, 32 * kWarps, kTables + stages * p.tiling.stage_bytes}, p);
  });
}

}  // namespace tf_ops::cuda
