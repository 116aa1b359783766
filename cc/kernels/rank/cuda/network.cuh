// The medians of squares. A thread walks down a few rows at one element of each, with its window in
// registers. It compares in float32, where minima and maxima that keep NaN carry it to the median.
#pragma once

#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/core/order_keys.h"
#include "cc/kernels/rank/choose.h"
#include "cc/kernels/rank/cuda/run_network.cuh"

namespace tf_ops::cuda {

struct MedianColumns {
  static constexpr int kRows = 8;

  PadAxis border[kAxes];
  int height;  // Of the result.
  Divider by_inner, by_width, by_stretches, by_depth;
  Index threads;

  explicit MedianColumns(const RankFilter& f)
      : border{f.border[0], f.border[1], f.border[2]},
        height(f.window.out.size[1]),
        by_inner(f.window.out.inner()),
        by_width(f.window.out.size[2]),
        by_stretches(CeilDiv(height, kRows)),
        by_depth(f.window.out.size[0]),
        threads(f.window.out.outer() * by_depth.divisor * by_stretches.divisor *
                f.window.out.row_pitch()) {}

  // The pixels of the image that kCount neighbouring ones of the padded image copy.
  template <int kCount>
  TF_OPS_DEVICE void Sources(int a, int first, int (&pixels)[kCount]) const {
    const int start = first - border[a].before;
    TF_OPS_UNROLL for (int i = 0; i < kCount; ++i) pixels[i] = start + i;
    if (start >= 0 && start + kCount <= border[a].in) return;
    TF_OPS_UNROLL for (int i = 0; i < kCount; ++i) {
      if (!Within(pixels[i], border[a].in)) pixels[i] = Outside(border[a], first + i);
    }
  }

 private:
  static __device__ __noinline__ int Outside(const PadAxis& axis, int i) { return axis.Source(i); }
};

// `window` has the pixels in row-major order. A position is a row's part plus a column's.
template <int kSide>
TF_OPS_DEVICE int PositionOfMedian(const float* window, float median, const int* rows,
                                   const int* columns) {
  constexpr int kTaps = kSide * kSide;
  const bool is_nan = median != median;
  int to_pass = is_nan ? 0 : kTaps / 2, position = 0;
  TF_OPS_UNROLL for (int i = 0; i < kTaps; ++i) to_pass -= window[i] < median;
  TF_OPS_UNROLL for (int i = 0; i < kTaps; ++i) {
    // Only a window with a NaN has a NaN median.
    const bool is_equal = window[i] == median || window[i] != window[i];
    if (is_equal && to_pass-- == 0) position = rows[i / kSide] + columns[i % kSide];
  }
  return position;
}

template <class T, int kSide, bool kWithIndices>
__global__ void __launch_bounds__(kRankThreads)
    MedianNetworkKernel(const __grid_constant__ MedianColumns all, const T* x, T* out,
                        const Array indices) {
  constexpr int kRows = MedianColumns::kRows, kRead = kRows + kSide - 1, kTaps = kSide * kSide;
  Index image = ThreadIndex();
  if (image >= all.threads) return;
  const int inner = all.by_inner.divisor, channel = all.by_inner.Peel(image);
  const int column = all.by_width.Peel(image), y = all.by_stretches.Peel(image) * kRows;
  const int pitch = all.by_width.divisor * inner;
  const Index first_result = (image * all.height + y) * pitch + column * inner + channel;
  const int z = all.by_depth.Peel(image), height = all.border[1].in, width = all.border[2].in;
  x += image * all.border[0].in * height * width * inner + channel, out += first_result;
  // Both become parts of positions.
  int rows[kRead], columns[kSide];
  all.Sources(1, y, rows), all.Sources(2, column, columns);
  float pixels[kRead * kSide], sorted[kRead * kSide];
  TF_OPS_UNROLL for (int j = 0; j < kRead; ++j) {
    rows[j] = (z * height + rows[j]) * width;
    TF_OPS_UNROLL for (int i = 0; i < kSide; ++i) {
      pixels[j * kSide + i] = Read(Advance(x, rows[j] + columns[i], inner * sizeof(T)));
    }
  }
  TF_OPS_UNROLL for (int j = 0; j < kRead; ++j) {
    TF_OPS_UNROLL for (int i = j * kSide; i < (j + 1) * kSide; ++i) sorted[i] = pixels[i];
    RunNetwork<kSide, RowSort>(sorted + j * kSide);
    const int row = j - kSide + 1;
    if (row < 0) continue;
    float places[kTaps];
    TF_OPS_UNROLL for (int i = 0; i < kTaps; ++i) places[i] = sorted[row * kSide + i];
    RunNetwork<kSide, MedianOfSortedRows>(places);
    // The addition gives zeros one sign and NaNs one payload.
    const float median = places[kTaps / 2] + 0.0f;
    if (y + row >= all.height) continue;
    *Advance(out, row, pitch * sizeof(T)) = static_cast<T>(median);
    if (!kWithIndices) continue;
    StoreIndex(indices, first_result + row * pitch,
               PositionOfMedian<kSide>(pixels + row * kSide, median, rows + row, columns));
  }
}

}  // namespace tf_ops::cuda
