// The cost volume on the FMA units. A block takes a tile of 8 x 32 pixels through a bundle of runs
// whose sources overlap, one warp to a run. Both tiles stream through shared memory a few channels
// at a time, the next while the last is multiplied. A thread keeps 8 pixels x 9 offsets in
// registers, so each value that it loads feeds three multiply-adds on average. The results leave
// through shared memory too, to be written contiguously.
#include <cuda_pipeline.h>

#include "cc/kernels/cuda/correlation_mma.cuh"

namespace tf_ops {
namespace cuda {
namespace {

constexpr int kTileHeight = 8, kWarps = 9, kSlots = kWarps * kRun;
// Odd pitches put the rows, which neighbouring lanes read, in different banks.
constexpr int kAPitch = kTileWidth + 1, kACells = kTileHeight * kAPitch, kMostBCells = 680;

struct Bundle {
  int dz, dy, dx;     // Of the corner of b's tile.
  int rows, columns;  // Of b's tile.
  int count;
  struct {
    int cell, count, k, k_step;
  } runs[kWarps];
};

std::vector<Bundle> MakeBundles(const Correlation& c) {
  std::vector<Bundle> bundles;
  const std::vector<Run> runs = c.Pieces(kRun);
  for (size_t first = 0, end; first < runs.size(); first = end) {
    const Run& lead = runs[first];
    Bundle b = {lead.dz, lead.dy, lead.dx};
    int last_dy = lead.dy, last_dx = lead.dx;
    for (end = first; end < Least(runs.size(), first + kWarps); ++end) {
      const Run& r = runs[end];
      const int dy = Least(b.dy, r.dy), dx = Least(b.dx, r.dx);
      const Index rows = kTileHeight + (Most(last_dy, r.dy) - dy) / c.stride;
      const Index columns = kTileWidth + kRun - 1 + (Most(last_dx, r.dx) - dx) / c.stride;
      const bool in_phase = (r.dy - dy) % c.stride == 0 && (b.dy - dy) % c.stride == 0 &&
                            (r.dx - lead.dx) % c.stride == 0;
      if (r.dz != b.dz || !in_phase || rows * (columns | 1) > kMostBCells) break;
      b = {r.dz, dy, dx, static_cast<int>(rows), static_cast<int>(columns), b.count + 1};
      last_dy = Most(last_dy, r.dy);
      last_dx = Most(last_dx, r.dx);
    }
    for (int i = 0; i < b.count; ++i) {
      const Run& r = runs[first + i];
      const int cell = (r.dy - b.dy) / c.stride * (b.columns | 1) + (r.dx - b.dx) / c.stride;
      b.runs[i] = {cell, r.count, r.k, r.k_step};
    }
    bundles.push_back(b);
  }
  return bundles;
}

template <class T>
struct Problem {
  PhaseTiles tiles;
  Pitches out_pitch;
  const T *a, *b;
  T* out;
  Index pitch;
  Wide<T> scale;
  Table<Bundle, 16> bundles;
  Divider bundle_count;
  int quad_shift;  // A stage holds 1 << quad_shift groups of four channels,
  int cells;       // each this many cells.
};

template <class T>
using Cell = Pack<Wide<T>, 4>;

// Starts to copy the channels from `c0` on into `stage`. A thread copies one column.
template <class T>
TF_OPS_DEVICE void Fetch(const Problem<T>& p, const Bundle& bundle, PhaseTiles::Corner corner,
                         Index c0, Cell<T>* stage) {
  const PhaseTiles& t = p.tiles;
  for (int i = threadIdx.x; i < (kTileWidth + bundle.columns) << p.quad_shift; i += blockDim.x) {
    const int quad = i & ((1 << p.quad_shift) - 1);
    const bool of_b = i >> p.quad_shift >= kTileWidth;
    const int column = (i >> p.quad_shift) - (of_b ? kTileWidth : 0);
    const int z = corner.z + (of_b ? bundle.dz : 0);
    const int x = corner.x + (of_b ? bundle.dx : 0) + column * t.stride;
    int y = corner.y + (of_b ? bundle.dy : 0);
    if (c0 + 4 * quad >= p.pitch) continue;
    const int height = Within(z, t.depth) && Within(x, t.columns) ? t.rows : 0;
    const T* from = (of_b ? p.b : p.a) + t.Pixel(corner.n, z, y, x) * p.pitch + c0 + 4 * quad;
    Cell<T>* to = stage + quad * p.cells + (of_b ? kACells : 0) + column;
    const int rows = of_b ? bundle.rows : kTileHeight, pitch = of_b ? bundle.columns | 1 : kAPitch;
    const Index step = Index{t.columns} * t.stride * p.pitch;
    _Pragma("unroll 4") for (int r = 0; r < rows; ++r, y += t.stride, from += step, to += pitch) {
      if (!Within(y, height)) {
        *to = {};
      } else if constexpr (std::is_same_v<T, float>) {
        __pipeline_memcpy_async(to, from, sizeof(Cell<T>));
      } else {
        *to = Cast<Wide<T>>(Read(reinterpret_cast<const Pack<T, 4>*>(from)));
      }
    }
  }
  __pipeline_commit();
}

// Writes four rows of results, which `results` holds as [pixel, slot].
template <class T>
TF_OPS_DEVICE void Write(const Problem<T>& p, const Bundle& bundle, PhaseTiles::Corner corner,
                         const Wide<T>* results) {
  const PhaseTiles& t = p.tiles;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const int rows = Least(kTileHeight / 2, CeilDiv(t.rows - corner.y, t.stride));
  const int columns = Least(kTileWidth, CeilDiv(t.columns - corner.x, t.stride));
  const auto channel = [&](int slot) {
    const auto& run = bundle.runs[Least(slot / kRun, kWarps - 1)];
    return slot < kSlots && slot % kRun < run.count ? run.k + slot % kRun * run.k_step : -1;
  };
  T* out = p.out + p.out_pitch.At(corner.n, corner.z, corner.y, corner.x);
  const Index x_step = t.stride * p.out_pitch.x, y_step = t.stride * p.out_pitch.y;
  constexpr int kRowPitch = kTileWidth * kSlots + 1;
  if (p.out_pitch.c == 1) {
    const int k[3] = {channel(lane), channel(lane + 32), channel(lane + 64)};
    for (int r = 0; r < rows; ++r) {
      for (int x = warp; x < columns; x += warps) {
        const Wide<T>* from = results + r * kRowPitch + x * kSlots + lane;
        T* to = out + r * y_step + x * x_step;
        TF_OPS_UNROLL for (int i = 0; i < 3; ++i) {
          if (k[i] >= 0) to[k[i]] = static_cast<T>(from[32 * i]);
        }
      }
    }
    return;
  }
  for (int slot = warp; slot < kSlots; slot += warps) {
    const int k = channel(slot);
    for (int r = 0; r < rows && k >= 0 && lane < columns; ++r) {
      out[k * p.out_pitch.c + r * y_step + lane * x_step] =
          static_cast<T>(results[r * kRowPitch + lane * kSlots + slot]);
    }
  }
}

constexpr int kResults = kTileHeight / 2 * (kTileWidth * kSlots + 1);

template <class T>
__global__ void __launch_bounds__(32 * kWarps, 1)
    CorrelateKernel(const __grid_constant__ Problem<T> p) {
  using W = Wide<T>;
  extern __shared__ __align__(16) char shared[];
  Cell<T>* const stages = reinterpret_cast<Cell<T>*>(shared);
  AwaitInputs();
  Index tile = blockIdx.x;
  const Bundle& bundle = p.bundles[p.bundle_count.Peel(tile)];
  const PhaseTiles::Corner corner = p.tiles[tile];
  const int warp = threadIdx.x / 32, row = threadIdx.x % 8, x0 = threadIdx.x % 32 / 8 * kPixels;
  const int a_cell = row * kAPitch + x0;
  const int b_cell = kACells + bundle.runs[warp].cell + row * (bundle.columns | 1) + x0;
  const int quads = 1 << p.quad_shift, stage_cells = quads * p.cells;
  const int y = corner.y + bundle.dy;
  const bool overlaps = Within(corner.z + bundle.dz, p.tiles.depth) && y < p.tiles.rows &&
                        y + (bundle.rows - 1) * p.tiles.stride >= 0;
  const bool active = warp < bundle.count;

  W sum[kPixels][kRun] = {};
  if (overlaps) Fetch(p, bundle, corner, 0, stages);
  int turn = 0;
  for (Index c0 = 0; overlaps && c0 < p.pitch; c0 += 4 * quads, turn ^= 1) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (c0 + 4 * quads < p.pitch) {
      Fetch(p, bundle, corner, c0 + 4 * quads, stages + (turn ^ 1) * stage_cells);
    }
    const Cell<T>* cells = stages + turn * stage_cells;
    const int count = active ? Least<Index>(quads, (p.pitch - c0) / 4) : 0;
    _Pragma("unroll 1") for (int quad = 0; quad < count; ++quad, cells += p.cells) {
      Cell<T> a[kPixels];
      TF_OPS_UNROLL for (int x = 0; x < kPixels; ++x) a[x] = cells[a_cell + x];
      TF_OPS_UNROLL for (int q = 0; q < kPixels + kRun - 1; ++q) {
        const Cell<T> b = cells[b_cell + q];
        TF_OPS_UNROLL for (int c = 0; c < 4; ++c) {
          TF_OPS_UNROLL for (int x = 0; x < kPixels; ++x) {
            if (q >= x && q - x < kRun) sum[x][q - x] += a[x][c] * b[c];
          }
        }
      }
    }
  }

  W* const results = reinterpret_cast<W*>(shared);
  PhaseTiles::Corner part = corner;
  for (int half = 0; half < 2; ++half, part.y += kTileHeight / 2 * p.tiles.stride) {
    __syncthreads();
    if (row / 4 == half) {
      W* to = results + row % 4 * (kTileWidth * kSlots + 1) + x0 * kSlots + warp * kRun;
      TF_OPS_UNROLL for (int x = 0; x < kPixels; ++x) {
        TF_OPS_UNROLL for (int i = 0; i < kRun; ++i) to[x * kSlots + i] = sum[x][i] * p.scale;
      }
    }
    __syncthreads();
    Write(p, bundle, part, results);
  }
}

template <class T>
void CorrelateAs(const Gpu& gpu, const Correlation& c, Array a, Array b, Array out) {
  const Features fa = AsFeatures(gpu, c.features, a), fb = AsFeatures(gpu, c.features, b);
  const std::vector<Bundle> bundles = MakeBundles(c);
  int cells = 0, warps = 4;
  for (const Bundle& bundle : bundles) {
    cells = Most(cells, bundle.rows * (bundle.columns | 1));
    warps = Most(warps, bundle.count);
  }
  cells = RoundUp(kACells + cells, 8) + 2;  // The quads of one pixel go to different banks.
  const auto bytes = [&](int shift) { return 2 * (cells << shift) * int{sizeof(Cell<T>)}; };
  // Eight channels at a time leave room for a second block; sixteen were up to 30% slower.
  const int quad_shift = bytes(1) <= SharedMemoryLimit();

  Image image = c.features;
  Pitches pitches(c.volume);
  if (image.rank == 1 && image.batch <= kMaxSpatialSize) {  // A tile's rows are then images.
    std::swap(image.batch, image.size[1]);
    pitches.y = pitches.n;
  }
  const Problem<T> p = {{image, c.stride, kTileHeight},
                        pitches,
                        static_cast<const T*>(fa.data),
                        static_cast<const T*>(fb.data),
                        out.as<T>(),
                        fa.pitch,
                        static_cast<Wide<T>>(c.scale),
                        {gpu, bundles},
                        Divider(bundles.size()),
                        quad_shift,
                        cells};
  const int shared = Most<int>(bytes(quad_shift), kResults * sizeof(Wide<T>));
  Launch(gpu, CorrelateKernel<T>,
         {p.tiles.count * p.bundle_count.divisor, 32 * warps, shared, kEarly}, p);
}

}  // namespace
}  // namespace cuda

void Correlate(const Gpu& gpu, const Correlation& c, Array a, Array b, Array out) {
  if (cuda::UsesTensorCores(gpu, c, out.type)) return cuda::CorrelateMma(gpu, c, a, b, out);
  cuda::DispatchFloats(out.type,
                       [&](auto t) { cuda::CorrelateAs<decltype(t)>(gpu, c, a, b, out); });
}

}  // namespace tf_ops
