// Fills the tile kernel's table with keys. Cells outside the image get the lowest element, at
// position -1.
#pragma once

#include "cc/kernels/morphology/cuda/cells.cuh"
#include "cc/kernels/morphology/cuda/tile_arguments.cuh"

namespace tf_ops::cuda {

// Where a table's cells lie in the source.
struct TableSources {
  Index start, corner[kTileAxes];          // Of the first cell: its element, and its coordinates.
  int first[kTileAxes], count[kTileAxes];  // The cells that lie inside the image.

  TF_OPS_DEVICE TableSources(const TileArguments& p, const TileOrigin& origin,
                             const TileInstruction& load, int lanes)
      : start(origin.outer * p.tile.in[0] * p.in_pitch[0]) {
    TF_OPS_UNROLL for (int i = 0; i < kTileAxes; ++i) {
      const Index moved = i < kAxes ? load.shift[i] - p.before[i] : 0,
                  size = p.tile.table[i] + (i == 1 ? (lanes - 1) << p.tile.bits[1] : 0);
      corner[i] = origin.at[i] + moved * (i == 2 ? p.tile.pixel_step : 1);
      start += corner[i] * p.in_pitch[i];
      first[i] = Min(Max<Index>(-corner[i], 0), size);
      count[i] = Max<Index>(Min(p.tile.in[i] - corner[i], size) - first[i], 0);
    }
  }
};

// The coordinates of a cell in its table.
struct TableCell {
  uint32_t z, y, x, c;

  TF_OPS_DEVICE TableCell(const TileArguments& p, uint32_t i) : z(p.table[1].Divide(i)) {
    const uint32_t rows = p.table[2].Divide(i), places = i >> p.tile.bits[3];
    y = rows - z * p.tile.table[1];
    x = places - rows * p.tile.table[2];
    c = i - (places << p.tile.bits[3]);
  }

  TF_OPS_DEVICE Index Offset(const TileArguments& p) const {
    return z * p.in_pitch[0] + y * p.in_pitch[1] + x * p.in_pitch[2] + c;
  }
  // Whether it is inside the image along every axis but y.
  TF_OPS_DEVICE bool IsInColumn(const TableSources& s) const {
    return Within(z - s.first[0], s.count[0]) & Within(x - s.first[2], s.count[2]) &
           (c < s.count[3]);
  }
};

template <class B, class C>
TF_OPS_DEVICE void LoadTable(const TileArguments& p, const C& codec, const TileOrigin& origin,
                             const TileInstruction& load, typename C::Cell* table) {
  using K = typename C::Word;
  // The rare 128-bit keys are not worth the time that unrolling takes to compile.
  constexpr int kLoadsAtOnce = sizeof(typename C::Cell) > 8 ? 1 : 4;
  const TableSources s(p, origin, load, C::kLanes);
  Index column = origin.at[2];
  const int phase = C::kWithPosition ? p.pixel_step.Peel(column) : 0;
  const K pixel =
      (s.corner[0] * p.tile.in[1] + s.corner[1]) * p.width + column + load.shift[2] - p.before[2];
  const B* const values = static_cast<const B*>(p.from.values.data) + s.start;
  const K* const source_positions = static_cast<const K*>(p.from.indices.data);

  const B lowest = codec.template Decode<B>(codec.Identity());
  const Index lane_pitch = p.in_pitch[1] << p.tile.bits[1];

  for (int i0 = threadIdx.x; i0 < p.cells; i0 += kLoadsAtOnce * kTileThreads) {
    B element[kLoadsAtOnce][C::kLanes];
    K position[kLoadsAtOnce];
    TF_OPS_UNROLL for (int u = 0; u < kLoadsAtOnce; ++u) {
      const uint32_t i = i0 + u * kTileThreads;
      const TableCell at(p, i);
      const int rows_inside = at.IsInColumn(s) & (i < p.cells) ? s.count[1] : 0;
      const Index offset = at.Offset(p);
      const B* from = values + offset;
      TF_OPS_UNROLL for (int l = 0; l < C::kLanes; ++l, from += lane_pitch) {
        element[u][l] =
            Within(at.y + (l << p.tile.bits[1]) - s.first[1], rows_inside) ? Read(from) : lowest;
      }
      using U = std::make_unsigned_t<K>;
      position[u] = pixel + (at.z * static_cast<U>(p.tile.in[1]) + at.y) * static_cast<U>(p.width) +
                    p.pixel_step.Divide(phase + at.x);
      if (!Within(at.y - s.first[1], rows_inside)) {
        position[u] = -1;
      } else if (C::kWithPosition && source_positions) {
        position[u] = Read(source_positions + s.start + offset);
      }
    }
    TF_OPS_UNROLL for (int u = 0; u < kLoadsAtOnce; ++u) {
      const auto cell = codec.Make(element[u], position[u]);
      if (i0 + u * kTileThreads < p.cells) table[i0 + u * kTileThreads] = cell;
    }
  }
}

// The same for cells of four bytes. Those come from four rows, so a thread loads a word of each
// row, and transposes the words into four neighbouring cells.
template <class C>
TF_OPS_DEVICE void LoadTableOfBytes(const TileArguments& p, const C& codec,
                                    const TileOrigin& origin, const TileInstruction& load,
                                    uint32_t* table) {
  const TableSources s(p, origin, load, C::kLanes);
  const uint8_t* const values = static_cast<const uint8_t*>(p.from.values.data);
  const uint8_t lowest = codec.template Decode<uint8_t>(codec.Identity());
  const Index lane_pitch = p.in_pitch[1] << p.tile.bits[1];
  const bool along_channels = p.tile.bits[3] > 0;
  const auto is_in_column = [&](TableCell at, int further) {
    (along_channels ? at.c : at.x) += further;
    return at.IsInColumn(s);
  };
  _Pragma("unroll 1") for (int i = 4 * threadIdx.x; i < p.cells; i += 4 * kTileThreads) {
    const TableCell at(p, i);
    const auto has_row = [&](int l) {
      return Within(at.y + (l << p.tile.bits[1]) - s.first[1], s.count[1]);
    };
    const Index first = s.start + at.Offset(p);
    const uint8_t* from = values + first;
    FourWords rows;
    // An unaligned word is cut from two aligned ones, which must lie within the tensor.
    if (is_in_column(at, 0) & is_in_column(at, 3) & (first >= 4) &
        (first + 3 * lane_pitch + 8 <= p.from.values.size)) {
      TF_OPS_UNROLL for (int l = 0; l < 4; ++l, from += lane_pitch) {
        const uint32_t past = reinterpret_cast<uintptr_t>(from) % 4;
        const auto* const words = reinterpret_cast<const uint32_t*>(from - past);
        const uint32_t word = __funnelshift_r(Read(words), Read(words + 1), 8 * past);
        rows[l] = has_row(l) ? word : lowest * 0x01010101u;
      }
    } else {
      TF_OPS_UNROLL for (int l = 0; l < 4; ++l, from += lane_pitch) {
        rows[l] = 0;
        TF_OPS_UNROLL for (int b = 0; b < 4; ++b) {
          rows[l] |= uint32_t{has_row(l) & is_in_column(at, b) ? Read(from + b) : lowest} << 8 * b;
        }
      }
    }
    *reinterpret_cast<FourWords*>(table + i) = codec.MakeFour(rows);
  }
}

}  // namespace tf_ops::cuda
