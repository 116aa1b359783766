// Any rank of a small footprint. A thread sorts its window's order keys in registers; bitwise.cuh
// has the kernel that writes those.
#pragma once

#include "cc/kernels/rank/cuda/bitwise.cuh"
#include "cc/kernels/rank/cuda/run_network.cuh"

namespace tf_ops::cuda {

struct SmallRankWindow {
  static constexpr int kMost = kMaxExchangedTapsOnGpu;

  int count = 0, rank;
  int place[kMost][kAxes] = {};  // Of each tap in the window,
  Index offset[kMost] = {};      // and among the keys.

  SmallRankWindow(const RankFilter& f, const Image& padded) : rank(f.rank) {
    for (const Chord& chord : f.chords) {
      for (int x = chord.x; x < chord.x + chord.length; ++x, ++count) {
        place[count][0] = chord.z, place[count][1] = chord.y, place[count][2] = x;
        offset[count] =
            chord.z * padded.plane_pitch() + chord.y * padded.row_pitch() + x * padded.inner();
      }
    }
  }
};

template <class B>
__global__ void __launch_bounds__(kRankThreads)
    RankExchangesKernel(const __grid_constant__ PaddedImage padded, const ElementPlaces places,
                        const __grid_constant__ SmallRankWindow window,
                        const KeyTransform<B> transform, const B* keys, B* out,
                        const Array indices) {
  constexpr int kMost = SmallRankWindow::kMost;
  Index image = ThreadIndex(), at[kAxes];
  if (image >= places.count) return;
  const Index channel = places.Split(image, at);
  keys += image * padded.image.outer_pitch() + at[0] * padded.image.plane_pitch() +
          at[1] * padded.image.row_pitch() + at[2] * padded.image.inner() + channel;
  // The places past the last tap sort to the end.
  int given[kMost], sorted[kMost], greatest = INT_MIN;
  TF_OPS_UNROLL for (int i = 0; i < kMost; ++i) {
    sorted[i] = given[i] = i < window.count ? Read(keys + window.offset[i]) : INT_MAX;
    if (i < window.count) greatest = Max(greatest, given[i]);
  }
  RunNetwork<kMost, MergeSort>(sorted);
  int found = sorted[0];
  TF_OPS_UNROLL for (int i = 1; i < kMost; ++i) {
    if (i <= window.rank) found = Max(found, sorted[i]);
  }
  const bool is_nan = transform.infinity && greatest == transform.kMax;
  if (is_nan) found = greatest;
  out[ThreadIndex()] = transform.FromKey(found);
  if (indices.size == 0) return;

  // Equal keys rank in the order of their taps.
  int to_pass = window.rank, chosen = 0;
  TF_OPS_UNROLL for (int i = 0; i < kMost; ++i) to_pass -= given[i] < found;
  if (is_nan) to_pass = 0;
  TF_OPS_UNROLL for (int i = 0; i < kMost; ++i) {
    if (given[i] == found && to_pass-- == 0) chosen = i;
  }
  const int* const tap = window.place[chosen];
  StoreIndex(indices, ThreadIndex(), padded.Source(at[0] + tap[0], at[1] + tap[1], at[2] + tap[2]));
}

}  // namespace tf_ops::cuda
