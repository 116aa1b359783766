// The maximum or the sum of a window along one axis, at nearly the same cost for any size (after
// van Herk, and Gil and Werman). A line of the image, with its padding, is cut into segments. A
// block takes a few segments for a few neighbouring elements, its lanes. Each thread holds a run of
// a segment's keys:
//
//   runs     |a b c d e|f g h i j|k l m n o|
//   window        c d e f g h i j k l          = suffix of a run + whole runs + prefix of a run
//
// The suffixes stay in registers, and the prefixes go through shared memory. Nothing is subtracted,
// so a NaN or a large value reaches only its own windows.
//
// A reducer has a type Key with Identity() and Combine(a, b), and moves a thread's keys with
// Load(LinePlaces, keys) and Store(LinePlaces, keys).
#pragma once

#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/cuda/prefetch.cuh"
#include "cc/kernels/core/cuda/shared.cuh"
#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/window/gpu_lines.h"

namespace tf_ops::cuda {

#if __CUDA_ARCH__ == 750
constexpr int kLineBlocksPerMultiprocessor = 2;  // It holds only 1,024 threads.
#else
constexpr int kLineBlocksPerMultiprocessor = 3;
#endif

// The places along a line of one thread's keys, among the sources or among the results.
struct LinePlaces {
  Index line, element;  // The element is among the `inner` of a place.
  int first, step, end;
  Index offset;    // Of the first in its tensor,
  uint32_t pitch;  // and from there to the next.

  TF_OPS_DEVICE int operator[](int u) const { return first + u * step; }
  TF_OPS_DEVICE bool Has(int u) const { return Within((*this)[u], end); }

  template <class T>
  TF_OPS_DEVICE T Load(const void* tensor, int u, T outside) const {
    const T* const from = static_cast<const T*>(tensor) + offset;
    return Has(u) ? Read(Advance(from, u, pitch * sizeof(T))) : outside;
  }
  template <class T>
  TF_OPS_DEVICE void Store(void* tensor, int u, T value) const {
    if ((*this)[u] < end) *Advance(static_cast<T*>(tensor) + offset, u, pitch * sizeof(T)) = value;
  }
};

// A LineTiling, as the kernel reads it.
struct LineArguments {
  SlidingLines lines;
  Divider threads_along, lanes, lane_groups, segments;
  int results, segments_per_block, cells_per_lane;
  bool interleaved;
  L2Prefetch prefetch;
};

// Turns a thread's keys into the totals of the windows that start at them, in runs of kRun keys,
// which must be shorter than a window. `own` points at the thread's first cell, and `left` counts
// the results from there to the end of the segment.
template <int kRun, class R, class Key>
TF_OPS_DEVICE void SlideWindow(const R& reducer, Key (&keys)[kKeysPerThread], Key* own, int taps,
                               int left) {
  TF_OPS_UNROLL for (int first = 0; first < kKeysPerThread; first += kRun) {
    Key prefix = own[first] = keys[first];
    TF_OPS_UNROLL for (int u = first + 1; u < first + kRun; ++u) {
      own[u] = prefix = R::Combine(prefix, keys[u]);
    }
    TF_OPS_UNROLL for (int u = first + kRun - 2; u >= first; --u) {
      keys[u] = R::Combine(keys[u], keys[u + 1]);
    }
  }
  __syncthreads();
  const int runs = (taps - 1) / kRun, rest = (taps - 1) % kRun;
  TF_OPS_UNROLL for (int first = 0; first < kKeysPerThread; first += kRun) {
    if (first >= left) break;
    const Key* const totals = own + first + kRun - 1;
    Key between = reducer.Identity();
    _Pragma("unroll 1") for (int run = 1; run < runs; ++run) {
      between = R::Combine(between, totals[run * kRun]);
    }
    const Key further = R::Combine(between, totals[runs * kRun]);
    TF_OPS_UNROLL for (int u = 0; u < kRun; ++u) {
      const Key ends = R::Combine(keys[first + u], own[first + u + taps - 1]);
      keys[first + u] = R::Combine(ends, u + rest < kRun ? between : further);
    }
  }
}

// Changes between the interleaved order and runs: writes the keys to every `from_step`th cell, and
// reads them back from every `to_step`th.
template <class Key>
TF_OPS_DEVICE void Exchange(Key (&keys)[kKeysPerThread], Key* from, int from_step, const Key* to,
                            int to_step) {
  TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) from[u * from_step] = keys[u];
  __syncthreads();
  TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) keys[u] = to[u * to_step];
}

template <class R>
__global__ void __launch_bounds__(kLineThreads,
                                  sizeof(typename R::Key) > 4 ? 2 : kLineBlocksPerMultiprocessor)
    LinesKernel(const __grid_constant__ LineArguments p, const __grid_constant__ R reducer) {
  using Key = typename R::Key;
  p.prefetch.Start();
  // A thread is number `in_lane` of its lane, and number `in_segment` of segment `slot` there.
  const int threads_along = p.threads_along.divisor, in_lane = p.lanes.Divide(threadIdx.x);
  const int lane = threadIdx.x - in_lane * static_cast<int>(p.lanes.divisor);
  const int slot = p.threads_along.Divide(in_lane), in_segment = in_lane - slot * threads_along;
  Key* const own = SharedAs<Key>() + lane * p.cells_per_lane + in_lane * kKeysPerThread;
  Key* const own_interleaved = own - in_segment * (kKeysPerThread - 1);

  Index line = blockIdx.x;
  const Index element = p.lane_groups.Peel(line) * p.lanes.divisor + lane, inner = p.lines.inner;
  line = line * p.segments_per_block + slot;
  const int start = p.segments.Peel(line) * p.results;
  const bool active = line < p.lines.count && element < inner;
  const int first = start + (p.interleaved ? in_segment : in_segment * kKeysPerThread),
            step = p.interleaved ? threads_along : 1;
  const auto places = [&](int from, int end, int size) -> LinePlaces {
    const Index offset = (line * size + from) * inner + element;
    return {
        line, element, from, step, active ? end : 0, offset, static_cast<uint32_t>(step * inner)};
  };

  const Axis& axis = p.lines.axis;
  Key keys[kKeysPerThread];
  reducer.Load(places(first - axis.before, axis.in, axis.in), keys);
  if (p.interleaved) Exchange(keys, own_interleaved, threads_along, own, 1);
  const int left = p.results - in_segment * kKeysPerThread;
  if (axis.taps > kKeysPerThread) {
    SlideWindow<kKeysPerThread>(reducer, keys, own, axis.taps, left);
  } else if (axis.taps > 5) {
    SlideWindow<5>(reducer, keys, own, axis.taps, left);
  } else {
    SlideWindow<1>(reducer, keys, own, axis.taps, left);
  }
  if (p.interleaved) {
    __syncthreads();
    Exchange(keys, own, 1, own_interleaved, threads_along);
  }
  reducer.Store(places(first, Min(start + p.results, axis.out), axis.out), keys);
}

template <class R>
void LaunchLines(const Gpu& gpu, const LineTiling& t, const R& reducer, Array sources) {
  const Index blocks = CeilDiv(t.lines.count * t.segments, t.segments_per_block) * t.lane_groups;
  const LineArguments p = {t.lines,
                           Divider(t.threads_along),
                           Divider(t.lanes),
                           Divider(t.lane_groups),
                           Divider(t.segments),
                           t.results,
                           t.segments_per_block,
                           t.cells_per_lane,
                           t.interleaved,
                           L2Prefetch(sources, blocks)};
  Launch(gpu, LinesKernel<R>, {blocks, t.needs.threads, t.needs.shared_bytes}, p, reducer);
}

}  // namespace tf_ops::cuda
