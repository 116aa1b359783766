// Flat morphology with any footprint, on tiles in shared memory (after Urbach and Wilkinson,
// 2008). A block loads its tile and halo as a table of keys, and runs a short program of two steps:
//
//   table   a    b    c    d    e    f    g
//   grow    abcd bcde cdef defg                each cell now covers up to four times as many pixels
//   take    abcdef = max(abcd, cdef)           one or two cells give a whole chord of the footprint
//
// So the work follows the number of the footprint's chords, and not of its taps. The results stay
// in registers, and two tables take turns.
#pragma once

#include <utility>

#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/morphology/cuda/cells.cuh"
#include "cc/kernels/morphology/cuda/load_table.cuh"

namespace tf_ops::cuda {

// For a value that the whole warp shares. This moves it to a uniform register, which a load adds to
// its address for free.
TF_OPS_DEVICE int WarpUniform(int value) {
#if __CUDA_ARCH__ >= 800
  value = __reduce_max_sync(~0u, value);
#endif
  return value;
}

// The maximum of kCount shifted cells. `cell` is an address in shared memory, and shifts are bytes.
template <int kCount, class C>
TF_OPS_DEVICE auto MaxOfCells(uint32_t cell, const int (&shift)[4]) {
  const auto unpacked = [&](int k) {
    return C::Unpack(
        *static_cast<const typename C::Cell*>(__cvta_shared_to_generic(cell + shift[k])));
  };
  auto best = unpacked(0);
  TF_OPS_UNROLL for (int k = 1; k < kCount; ++k) best = C::Combine(best, unpacked(k));
  return best;
}

template <class C>
__global__ void __launch_bounds__(kTileThreads, sizeof(typename C::Key) > 8 ? 1 : 2)
    MorphologyTilesKernel(const __grid_constant__ TileArguments p,
                          const __grid_constant__ C codec) {
  using I = typename C::Cell;
  extern __shared__ __align__(16) char shared[];
  I* const tables = reinterpret_cast<I*>(shared);
  TileOrigin origin = {blockIdx.x};
  TF_OPS_UNROLL for (int i = kTileAxes - 1; i >= 0; --i) {
    origin.at[i] = p.tiles[i].Peel(origin.outer) * p.tile.span(i);
  }
  const uint32_t start = __cvta_generic_to_shared(shared);
  decltype(C::Unpack(I{})) best[kMaxCellsPerThread];
  uint32_t own[kMaxCellsPerThread];
  TF_OPS_UNROLL for (int u = 0; u < kMaxCellsPerThread; ++u) {
    best[u] = C::Unpack(codec.Empty());
    own[u] = start + (p.Cell(threadIdx.x) + p.cell_step[u]) * sizeof(I);
    asm("" : "+r"(own[u]));  // Keeps the address in a register, and not recomputed at each step.
  }

  int table = 0;
  for (int n = 0; n < p.instructions; ++n) {
    const TileInstruction step = p.program[n];
    const auto run = [&](auto count) {
      int shift[4];
      TF_OPS_UNROLL for (int k = 0; k < count.value; ++k) shift[k] =
          WarpUniform((table + step.shift[k]) * sizeof(I));
      if (step.kind == TileInstruction::kTake) {
        TF_OPS_UNROLL for (int u = 0; u < kMaxCellsPerThread; ++u) best[u] =
            C::Combine(best[u], MaxOfCells<count.value, C>(own[u], shift));
        return;
      }
      _Pragma("unroll 4") for (int i = threadIdx.x; i < step.cells; i += kTileThreads) {
        tables[p.cells - table + i] =
            C::Repack(MaxOfCells<count.value, C>(start + i * sizeof(I), shift));
      }
    };
    if (step.kind == TileInstruction::kLoad) {
      I* const other = tables + p.cells - table;
      if constexpr (C::kLanes == 4) {
        LoadTableOfBytes(p, codec, origin, step, other);
      } else {
        C::WithElement(p.element_bytes,
                       [&](auto t) { LoadTable<decltype(t)>(p, codec, origin, step, other); });
      }
    } else if (step.count <= 2) {
      step.count == 1 ? run(std::integral_constant<int, 1>())
                      : run(std::integral_constant<int, 2>());
    } else {
      step.count == 3 ? run(std::integral_constant<int, 3>())
                      : run(std::integral_constant<int, 4>());
    }
    if (step.kind == TileInstruction::kTake) continue;
    table = p.cells - table;
    __syncthreads();
  }

  Index at = origin.outer * p.tile.out[0] * p.out_pitch[0] + p.Offset(threadIdx.x);
  int remaining[kTileAxes];
  TF_OPS_UNROLL for (int i = 0; i < kTileAxes; ++i) {
    at += origin.at[i] * p.out_pitch[i];
    remaining[i] = Min<Index>(p.tile.out[i] - origin.at[i], INT_MAX) - p.Along(i, threadIdx.x);
  }
  const Index lane_pitch = p.out_pitch[1] << p.tile.bits[1];
  C::WithElement(p.element_bytes, [&](auto t) {
    using B = decltype(t);
    TF_OPS_UNROLL for (int u = 0; u < kMaxCellsPerThread; ++u) {
      bool inside = u < p.per_thread;
      TF_OPS_UNROLL for (int i = 0; i < kTileAxes; ++i) inside &=
          p.Along(i, u * kTileThreads) < remaining[i];
      if (!inside) continue;
      const I cell = C::Repack(best[u]);
      B* to = static_cast<B*>(p.to.values.data) + at + p.out_step[u];
      TF_OPS_UNROLL for (int l = 0; l < C::kLanes; ++l, to += lane_pitch) {
        const B element = codec.template Lane<B>(cell, l);
        if (p.Along(1, u * kTileThreads) + (l << p.tile.bits[1]) < remaining[1]) *to = element;
      }
      if (C::kWithPosition) StoreIndex(p.to.indices, at + p.out_step[u], C::Position(cell));
    }
  });
}

inline TileArguments MakeTileArguments(const Gpu& gpu, const FlatWindow& window,
                                       const TileShape& tile, const PassArrays& from,
                                       const PassArrays& to) {
  const std::vector<TileInstruction> program = MakeTileProgram(window, tile);
  TileArguments p = {tile, {gpu, program}, from, to, SizeOf(to.values.type), tile.cells()};
  Index in_pitch = 1, out_pitch = 1, cells = 1;
  int bits = 0;
  for (int i = kTileAxes - 1; i >= 0; --i) {
    if (i < kAxes) p.before[i] = window.axis[i].before;
    p.tiles[i] = Divider(CeilDiv(tile.out[i], tile.span(i)));
    p.table[i] = Divider(cells *= tile.table[i]);
    p.in_pitch[i] = std::exchange(in_pitch, in_pitch * tile.in[i]);
    p.out_pitch[i] = std::exchange(out_pitch, out_pitch * tile.out[i]);
    p.first_bit[i] = std::exchange(bits, bits + tile.bits[i]);
  }
  p.per_thread = 1 << (bits - kTileThreadBits);
  for (int u = 0; u < kMaxCellsPerThread; ++u) {
    p.cell_step[u] = p.Cell(u * kTileThreads);
    p.out_step[u] = p.Offset(u * kTileThreads);
  }
  p.pixel_step = Divider(tile.pixel_step);
  p.width = window.axis[2].in;
  p.instructions = program.size();
  return p;
}

template <class C>
void LaunchMorphologyTiles(const Gpu& gpu, const FlatWindow& window, const TileShape& tile,
                           const C& codec, const PassArrays& from, const PassArrays& to) {
  const TileArguments p = MakeTileArguments(gpu, window, tile, from, to);
  Index blocks = window.outer;
  for (const Divider& tiles : p.tiles) blocks *= tiles.divisor;
  Launch(gpu, MorphologyTilesKernel<C>, {blocks, tile.needs.threads, tile.needs.shared_bytes}, p,
         codec);
}

}  // namespace tf_ops::cuda
