#include "cc/kernels/morphology/tile_program.h"

#include <algorithm>
#include <array>
#include <map>

namespace tf_ops {
namespace {

// Shares 1 << `total` results among the axes so that the fewest bytes are read, counting halos and
// the half sector that each contiguous run wastes. False if no such table fits in `max_cells`.
bool FitTable(TileShape& t, int total, int cell_bytes, Index max_cells) {
  // Bytes are loaded four at a time, along the last axis that the table has.
  const int unit = t.lanes == 4 ? 4 : 1, last = t.out[3] > 1 ? 3 : 2;
  double lowest_cost = 0;
  for (int c = 0; c <= total; ++c) {
    for (int x = 0; c + x <= total; ++x) {
      for (int y = 0; c + x + y <= total; ++y) {
        const int bits[] = {total - c - x - y, y, x, c};
        Index table[kTileAxes];
        if (1 << bits[last] < unit) continue;
        double cells = 1, tiles = 1;
        for (int i = 0; i < kTileAxes; ++i) {
          table[i] = (1 << bits[i]) +
                     (i < kAxes ? Index{t.piece[i] - 1} * (i == 2 ? t.pixel_step : 1) : 0);
          if (i == last) table[i] = RoundUp(table[i], unit);
          cells *= table[i];
          tiles *= CeilDiv(t.out[i], (i == 1 ? t.lanes : 1) << bits[i]);
        }
        const double run = cell_bytes * (table[3] < t.out[3] ? table[3] : table[3] << x);
        const double cost = tiles * cells * (1 + 16 / run);
        if (cells > max_cells || (lowest_cost > 0 && cost >= lowest_cost)) continue;
        lowest_cost = cost;
        std::copy_n(bits, kTileAxes, t.bits);
        std::copy_n(table, kTileAxes, t.table);
      }
    }
  }
  return lowest_cost > 0;
}

class ProgramWriter {
 public:
  explicit ProgramWriter(const TileShape& tile) : tile_(tile) {}

  void AddBox(const int (&corner)[kAxes], const int (&size)[kAxes]) {
    Load(corner);
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      for (int length = 1; length < size[axis];) Grow(Growth(length, size[axis]), axis);
    }
    // Only the results need the last step, so it need not write a table.
    program.back().kind == TileInstruction::kGrow
        ? void(program.back().kind = TileInstruction::kTake)
        : Take(0);
  }

  // The chords are sorted by length. Two overlapping runs cover one of up to twice their length.
  void AddChords(const int (&corner)[kAxes], const Chords& chords) {
    if (!chords.empty()) Load(corner);
    int length = 1;
    for (const Chord& c : chords) {
      while (2 * length < c.length) Grow(Growth(length, c.length), 2);
      const int left = c.z * tile_.step(0) + c.y * tile_.step(1) + c.x * tile_.step(2);
      Take(left);
      if (c.length > length) Take(left + (c.length - length) * tile_.step(2));
    }
  }

  std::vector<TileInstruction> program;

 private:
  void Load(const int (&corner)[kAxes]) {
    cells_ = tile_.cells();
    program.push_back({TileInstruction::kLoad, 0, cells_, {corner[0], corner[1], corner[2]}});
  }

  void Grow(const Growth& growth, int axis) {
    TileInstruction grow = {TileInstruction::kGrow, growth.count};
    for (int i = 0; i < 4; ++i) grow.shift[i] = growth.shift[i] * tile_.step(axis);
    grow.cells = cells_ -= grow.shift[3];
    program.push_back(grow);
  }

  void Take(int cell) {
    if (program.back().kind != TileInstruction::kTake || program.back().count == 4) {
      program.push_back({TileInstruction::kTake});
    }
    program.back().shift[program.back().count++] = cell;
  }

  const TileShape& tile_;
  int cells_ = 0;
};

}  // namespace

TileShape::TileShape(const FlatWindow& window, int lanes, int cell_bytes, int shared_bytes,
                     bool halve)
    : lanes(lanes) {
  // Fewer than eight channels are too short a run, and without taps along x no run need end.
  const bool by_element = window.inner < (window.axis[2].taps > 1 ? 8 : 1 << 30);
  pixel_step = by_element ? window.inner : 1;
  for (int i = 0; i < kAxes; ++i) {
    in[i] = Index{window.axis[i].in} * (i == 2 ? pixel_step : 1);
    out[i] = Index{window.axis[i].out} * (i == 2 ? pixel_step : 1);
    piece[i] = window.axis[i].taps;
  }
  in[3] = out[3] = window.inner / pixel_step;
  const int max_cells = shared_bytes / 2 / cell_bytes;
  // As many results as the threads can hold, while three quarters of a table are left for the halo.
  int total = kTileThreadBits;
  while (1 << total < kTileThreads * kMaxCellsPerThread && 4 << total <= max_cells &&
         1 << total < window.outputs() / window.outer) {
    ++total;
  }
  for (; halve || !FitTable(*this, total, cell_bytes, max_cells); halve = false) {
    int& longest = *std::max_element(piece, piece + kAxes);
    longest = CeilDiv(longest, 2);
  }
  needs = {kTileThreads, 2 * cells() * cell_bytes};
}

std::vector<TileInstruction> MakeTileProgram(const FlatWindow& window, const TileShape& tile) {
  ProgramWriter writer(tile);
  const Axis* axis = window.axis;
  const int* piece = tile.piece;
  if (window.box) {
    for (int z = 0; z < axis[0].taps; z += piece[0]) {
      for (int y = 0; y < axis[1].taps; y += piece[1]) {
        for (int x = 0; x < axis[2].taps; x += piece[2]) {
          writer.AddBox({z, y, x},
                        {Min(piece[0], axis[0].taps - z), Min(piece[1], axis[1].taps - y),
                         Min(piece[2], axis[2].taps - x)});
        }
      }
    }
    return writer.program;
  }
  std::map<std::array<int, kAxes>, Chords> pieces;
  for (const Chord& c : window.chords) {
    for (int x = c.x / piece[2] * piece[2]; x < c.x + c.length; x += piece[2]) {
      pieces[{c.z / piece[0] * piece[0], c.y / piece[1] * piece[1], x}].push_back(c);
    }
  }
  for (const auto& [at, chords] : pieces) {
    const int corner[] = {at[0], at[1], at[2]};
    writer.AddChords(corner, Clip(chords, corner, tile.piece, false));
  }
  return writer.program;
}

}  // namespace tf_ops
