// Maxima and means of long ranges along one axis, at a cost that does not grow with their length.
//
// Neighbouring windows form a group whose members all hold a common core (van Herk; Gil and
// Werman). Each result is a suffix that ends with the core, joined to a prefix that starts after
// it:
//
//   window 0    a b c [ core ]
//   window 1      b c [ core ] d
//   window 2        c [ core ] d e
//
// The core is read from a pyramid: level 1 holds the total of each block of 16 elements, level 2 of
// each 16 of those, and so on, so any range takes a few short runs. Nothing is ever subtracted, so
// a NaN or a large value reaches only its own windows. Sums are in float64 and have a fixed order.
#pragma once

#include "cc/kernels/adaptive/adaptive.h"
#include "cc/kernels/core/device.h"
#include "cc/kernels/window/walk.h"

namespace tf_ops {

// A tensor seen as [outer, one axis, inner].
struct Lines {
  Index outer, inner;

  Lines(const Image& image, int axis);
};

// A dilated window reads one phase of its line: the elements `phase + u * step`. This is the range
// [begin, end) of u, in which u is the window's tap number `u - origin`.
struct PhaseRange {
  int phase, begin, end, origin;
};

// The sources that each destination reduces: those of a window, of a bin, or of their adjoints.
class LineRanges {
 public:
  static LineRanges OfWindow(const Axis& axis, bool adjoint, bool count_include_pad = false);
  static LineRanges OfBins(int sources, int destinations, bool adjoint);

  TF_OPS_INLINE PhaseRange operator[](int destination) const {
    if (bins_) {
      const Bin bin = BinOf(destination, sources, destinations);
      return {0, bin.first, bin.first + bin.count, 0};
    }
    const Reach reach = walk_(destination);
    const int begin = Quotient(reach.first, step);
    return {reach.first - begin * step, begin, begin + reach.count, begin - reach.tap};
  }

  // What the mean at pooled position `i` divides by. That is a source if `adjoint`.
  TF_OPS_INLINE int Divisor(int i) const {
    if (!bins_) return walk_.Divisor(i, count_include_pad_);
    return (adjoint ? BinOf(i, destinations, sources) : BinOf(i, sources, destinations)).count;
  }

  int sources, destinations;
  bool adjoint;
  int step = 1;     // Between the sources of a destination.
  int longest;      // No destination has more sources.
  int spacing = 1;  // Between destinations that read the same phase.
  int sharing = 1;  // This many such neighbours have a source in common, away from the borders.
  // If `sliding_taps` is not 0, destination d has that many neighbouring sources from d - lead on,
  // of which at least one is inside the line.
  int sliding_taps = 0, lead = 0;

  // Of a window.
  const Axis& axis() const { return walk_; }
  bool count_include_pad() const { return count_include_pad_; }

 private:
  Walk walk_;
  bool bins_ = false, count_include_pad_ = false;
};

// The sizes of the pyramid's blocks. Short ones give even a tiny tensor several levels.
enum class PyramidBlocks { kOfTwo = 1, kOfSixteen = 4 };

// Entries [begin, end) of one phase of a level. Level 0 is the tensor itself.
struct PyramidRun {
  int level, begin, end;
};

struct VanHerk {
  static constexpr int kMaxLevels = 8;
  // A GPU thread keeps its group's suffixes in local memory, so its group is the smaller.
  static constexpr int kCpuGroup = 32, kGpuGroup = 16, kGpuThreads = 256;

  Lines lines;
  LineRanges ranges;
  int block_bits, levels = 0;
  // A line's levels lie one after another, and each interleaves its phases as the tensor does.
  // Level l > 0 takes rows [level_end[l - 1], level_end[l]), of `inner` elements each.
  int level_end[kMaxLevels + 1] = {};

  VanHerk(const Lines& lines, const LineRanges& ranges, PyramidBlocks blocks);

  Index pyramid_size() const { return lines.outer * level_end[levels] * lines.inner; }
  int RowsOf(int level) const { return level_end[level] - level_end[level - 1]; }

  // The offset of row `row` of a level, in the tensor for level 0 and otherwise in the pyramid.
  TF_OPS_INLINE Index RowOffset(Index line, int level, int row) const {
    if (level == 0) return (line * ranges.sources + row) * lines.inner;
    return (line * level_end[levels] + level_end[level - 1] + row) * lines.inner;
  }

  // The run of the level below whose total is entry `u` of `phase` in `level`.
  TF_OPS_INLINE PyramidRun BlockUnder(int level, int phase, int u) const {
    const int begin = u << block_bits, end = begin + (1 << block_bits);
    // The later phases may be an element shorter. No range uses a block that is cut.
    const bool cut = level == 1 && phase + (end - 1) * ranges.step >= ranges.sources;
    return {level - 1, begin, end - cut};
  }

  // Removes a run from one end of `rest`, which is not empty, climbing as far as whole blocks
  // allow.
  TF_OPS_INLINE PyramidRun TakeRun(PyramidRun& rest) const {
    const int mask = (1 << block_bits) - 1;
    while (rest.level < levels && ((rest.begin | rest.end) & mask) == 0) {
      rest = {rest.level + 1, rest.begin >> block_bits, rest.end >> block_bits};
    }
    const int blocks_begin = (rest.begin + mask) & ~mask, blocks_end = rest.end & ~mask;
    PyramidRun run = rest;
    if (rest.level == levels || blocks_begin >= blocks_end) {
      rest.begin = rest.end;
    } else if (rest.begin < blocks_begin) {
      run.end = rest.begin = blocks_begin;
    } else {
      run.begin = rest.end = blocks_end;
    }
    return run;
  }
};

// How a line's destinations fall into groups: `size` of them each, `spacing` apart.
struct VanHerkGroups {
  int size, spacing, phases, destinations;
  Index count;

  VanHerkGroups(const LineRanges& ranges, int largest);

  // The first member of a group, and how many it has, which may be none at the end of the line.
  TF_OPS_INLINE Bin operator[](uint32_t group) const {
    const int first = group / phases * size * spacing + group % phases;
    return {first, Min(size, CeilDiv(Max(destinations - first, 0), spacing))};
  }
};

// Whether the ranges of a group's first and last members overlap, so that all hold a common core.
TF_OPS_INLINE bool ShareCore(const PhaseRange& first, const PhaseRange& last) {
  return Max(first.begin, last.begin) < Min(first.end, last.end);
}

// Ties, NaN and zeros are as in MaxPool. `taps` is empty, or int32 for the winning taps.
void VanHerkMax(const Cpu&, const VanHerk& plan, Array x, Array out, Array taps);
void VanHerkMax(const Gpu&, const VanHerk& plan, Array x, Array out, Array taps);

// `x` and `out` may be different float types.
void VanHerkMean(const Cpu&, const VanHerk& plan, Array x, Array out);
void VanHerkMean(const Gpu&, const VanHerk& plan, Array x, Array out);

}  // namespace tf_ops
