// The image as the kernels read it: cells of floats, whatever the tensor's type and layout.
#if defined(TF_OPS_SAMPLE_SOURCE_CELLS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TF_OPS_SAMPLE_SOURCE_CELLS_INL_H_
#undef TF_OPS_SAMPLE_SOURCE_CELLS_INL_H_
#else
#define TF_OPS_SAMPLE_SOURCE_CELLS_INL_H_
#endif

#include "cc/kernels/sample/cpu/tap_table-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tf_ops::HWY_NAMESPACE {

// One image's cells. A vector that is longer than a cell runs into the next ones, so the last few
// of a tensor are read from a copy that has room behind it.
template <class L>
struct Cells {
  using U = hwy::MakeUnsigned<Int<L>>;

  const L* data;
  Index channels;
  U safe = hwy::LimitsMax<Int<L>>();  // The cells before those.
  const L* last_few = nullptr;

  // Calls f(the cell's channels), unless the cell is negative.
  template <class F>
  HWY_INLINE void With(Int<L> cell, const F& f) const {
    if (HWY_LIKELY(static_cast<U>(cell) < safe)) {
      f(data + static_cast<U>(cell) * channels);
    } else if (cell >= 0) {
      f(last_few + (cell - safe) * channels);
    }
  }
};

// One worker's access to the images of `source`, which are in place unless `converts_cells`.
template <class L>
class SourceCells {
 public:
  SourceCells(const Cpu& cpu, const Sampling& s, Array source, bool converts_cells)
      : s_(s), source_(source), converts_cells_(converts_cells), converted_(cpu) {}

  // The cells that `table` reads in image `n`. It may renumber them in the table.
  Cells<L> For(TapTable<L>& table, Index n) {
    if (converts_cells_) return Convert(table, n);
    const Index channels = s_.group_channels(), count = s_.cells_per_image();
    Cells<L> cells = {source_.as<L>() + n * count * channels, channels};
    const Index to_end = source_.size - n * count * channels;
    if (channels < kFewChannelLanes && to_end < count * channels + kFewChannelLanes) {
      cells.safe = Max<Index>(count - kFewChannelLanes, 0);
      std::copy(cells.data + cells.safe * channels, cells.data + count * channels, last_few_);
      cells.last_few = last_few_;
    }
    return cells;
  }

 private:
  HWY_NOINLINE Cells<L> Convert(TapTable<L>& table, Index n) {
    const Image& image = s_.source;
    const Index channels = s_.group_channels(), plane = image.channel_pitch();
    const Block block = plane == 1 ? Block{channels} : Block{1, channels, plane, 1};
    L* const copies = converted_.Reserve(Index{table.taps} * table.chunk.samples * channels);
    Int<L> next = 0;
    for (int t = 0; t < table.taps; ++t) {
      Int<L>* const row = table.cells + t * table.pitch;
      std::fill(row + table.chunk.samples, row + table.pitch, -1);
      for (int i = 0; i < table.chunk.samples; ++i) {
        if (row[i] < 0) continue;
        const Index pixel = row[i] / s_.groups, channel = row[i] % s_.groups * channels;
        const Index at =
            n * image.channels * image.pixels() + pixel * image.inner() + channel * plane;
        Widen(source_, at, copies + next * channels, block);
        row[i] = next++;
      }
    }
    return {copies, channels};
  }

  const Sampling& s_;
  const Array source_;
  const bool converts_cells_;
  Buffer<L> converted_;
  L last_few_[kFewChannelLanes * (kFewChannelLanes + 1)] = {};
};

// A span of a Flattened image that is converted in one go.
inline int PixelsPerPiece(const Image& image) { return Max<Index>(4096 / image.channels, 64); }

// Converts images [first, first + count) of the source to floats with channels last.
template <class L>
void StageImages(const Cpu& cpu, const Image& source, Array from, Index first, Index count, L* to) {
  const Image flat = Flattened(source);
  const Index pixels = flat.pixels(), each = PixelsPerPiece(flat), pieces = CeilDiv(pixels, each);
  Parallel(cpu, count * pieces, 1.0 * count * pixels * flat.channels, [&](Tasks& tasks) HWY_ATTR {
    Pixels<L> reader(cpu, from, flat);
    for (Index i; tasks.Next(i);) {
      const Index n = i / pieces;
      const int begin = i % pieces * each, end = Min(begin + each, pixels);
      reader.ReadInto({first + n, 0, 0, begin, end}, to + (n * pixels + begin) * flat.channels);
    }
  });
}

// The values of the cells of one channel, or zero for negative cells.
template <class L>
HWY_INLINE Vec<L> GatherCells(const L* data, Vec<Int<L>> cells) {
  const auto inside = hn::RebindMask(Tag<L>(), hn::Not(hn::IsNegative(cells)));
  // Highway allows no negative index, even in a lane that is masked. Its ZeroIfNegative will not
  // do: under AVX2 it tests each byte's sign.
  return hn::MaskedGatherIndex(inside, Tag<L>(), data, hn::Max(cells, Splat(Int<L>{0})));
}

}  // namespace tf_ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
