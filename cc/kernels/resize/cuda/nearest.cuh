// Resizing that only copies. A thread moves one word of each of a strip's rows.
#pragma once

#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/resize/choose.h"

namespace tf_ops::cuda {

struct NearestCopy {
  const int* sources[kAxes];   // Of each result along an axis.
  Index depth, height, width;  // Of the source.
  Index rows;                  // Of the result.
  Divider by_words, by_columns, by_plane_strips, by_planes;
  Index threads;

  // A pixel is `words` words.
  NearestCopy(const Resizing& r, Index words)
      : depth(r.from.size[0]),
        height(r.from.size[1]),
        width(r.from.size[2]),
        rows(r.to.size[1]),
        by_words(words),
        by_columns(r.to.size[2]),
        by_plane_strips(CeilDiv(r.to.size[1], kStripRows)),
        by_planes(r.to.size[0]),
        threads(r.to.outer() * r.to.size[0] * by_plane_strips.divisor * r.to.size[2] * words) {}

  TF_OPS_DEVICE int SourceOf(int a, Index result) const { return Read(sources[a] + result); }
};

struct ResizeAxes {
  ResizeAxis axis[kAxes];
};

// Finding a source takes a long division, so that is done once. The axes lie one after another.
__global__ void ResizeNearestSourcesKernel(const __grid_constant__ ResizeAxes all, int* sources) {
  Index result = ThreadIndex();
  for (const ResizeAxis& axis : all.axis) {
    if (result >= 0 && result < axis.out) sources[ThreadIndex()] = axis.NearestOf(result);
    result -= axis.out;
  }
}

template <class Word>
__global__ void __launch_bounds__(kResizeThreads)
    ResizeNearestKernel(const __grid_constant__ NearestCopy c, const Word* x, Word* out) {
  Index rest = ThreadIndex();
  if (rest >= c.threads) return;
  const Index words = c.by_words.divisor, rows = c.rows;
  const Index word = c.by_words.Peel(rest), column = c.by_columns.Peel(rest);
  const Index y = c.by_plane_strips.Peel(rest) * kStripRows;
  out += ((rest * rows + y) * c.by_columns.divisor + column) * words + word;
  const Index z = c.by_planes.Peel(rest), plane = rest * c.depth + c.SourceOf(0, z);
  x += (plane * c.height * c.width + c.SourceOf(2, column)) * words + word;
  Word values[kStripRows];
  TF_OPS_UNROLL for (int row = 0; row < kStripRows; ++row) {
    values[row] = Read(x + c.SourceOf(1, Min(y + row, rows - 1)) * (c.width * words));
  }
  TF_OPS_UNROLL for (int row = 0; row < kStripRows; ++row) {
    if (y + row < rows) out[row * (c.by_columns.divisor * words)] = values[row];
  }
}

inline void ResizeNearest(const Gpu& gpu, const Resizing& r, Array x, Array out) {
  const Index pixel_bytes = r.from.inner() * SizeOf(x.type);
  int bytes = 16;
  while (pixel_bytes % bytes || !Aligned(x, bytes) || !Aligned(out, bytes)) bytes /= 2;
  NearestCopy copy(r, pixel_bytes / bytes);
  const Temporary sources(gpu, DType::kInt32, r.axis[0].out + r.axis[1].out + r.axis[2].out);
  Launch(gpu, ResizeNearestSourcesKernel, {CeilDiv(sources.size, kResizeThreads), kResizeThreads},
         {{r.axis[0], r.axis[1], r.axis[2]}}, sources.as<int>());
  copy.sources[0] = sources.as<int>();
  for (int a = 1; a < kAxes; ++a) copy.sources[a] = copy.sources[a - 1] + r.axis[a - 1].out;
  const auto launch = [&](auto word) {
    using Word = decltype(word);
    Launch(gpu, ResizeNearestKernel<Word>, {CeilDiv(copy.threads, kResizeThreads), kResizeThreads},
           copy, x.as<Word>(), out.as<Word>());
  };
  bytes == 16 ? launch(uint4()) : DispatchSize(bytes, launch);
}

}  // namespace tf_ops::cuda
