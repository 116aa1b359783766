// What the unpooling kernels share: finding each source's target, and what they tell one another.
#pragma once

#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/fixed_point.cuh"
#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/unpool/choose.h"

namespace tf_ops::cuda {

// Each thread takes this many sources, so that several loads are in flight.
constexpr int kSourcesPerThread = 4;

// Blocks for a kernel that has a thread for every kSourcesPerThread sources.
inline Blocks BlocksForSources(Index sources) {
  return {CeilDiv(sources, kUnpoolThreads * kSourcesPerThread), kUnpoolThreads};
}

// Blocks for a kernel that strides through the work of `threads` threads.
inline Blocks StridingBlocks(const UnpoolGpuChoice& choice, Index threads) {
  return {Min(CeilDiv(threads, choice.needs.threads), choice.max_blocks), choice.needs.threads};
}

TF_OPS_DEVICE Index ThreadsInGrid() { return Index{gridDim.x} * kUnpoolThreads; }

// How many pixels any index lies outside its own source's bin, along each axis.
struct IndexMargins {
  static constexpr int kMaxBins = 27;
  int along[kAxes];  // At most kMaxBins.

  // Whether the local gather, which looks at about this many bins for each pixel, does the job.
  TF_OPS_DEVICE bool AreSmall() const {
    return (2 * along[0] + 1) * (2 * along[1] + 1) * (2 * along[2] + 1) <= kMaxBins;
  }
};

// In device memory.
struct UnpoolFindings {
  int needs_sums;  // Some target has several sources.
  IndexMargins margins;
};

struct Targets {
  Array indices;
  Index inner, pixels;
  Index sources_per_image, targets_per_image;
  Divider channels, images;

  Targets(const Unpooling& u, Array indices)
      : indices(indices),
        inner(u.full.inner()),
        pixels(u.full.pixels()),
        sources_per_image(u.pooled.outer_pitch()),
        targets_per_image(u.full.outer_pitch()),
        channels(inner),
        images(sources_per_image) {}

  TF_OPS_DEVICE Index IndexOf(Index source) const {
    if (indices.type == DType::kInt64)
      return Read(static_cast<const Index*>(indices.data) + source);
    const uint32_t index = Read(static_cast<const uint32_t*>(indices.data) + source);
    return indices.type == DType::kInt32 ? Index{static_cast<int32_t>(index)} : Index{index};
  }

  TF_OPS_DEVICE bool InPlane(Index index) const { return static_cast<Word>(index) < pixels; }

  // In a launch of BlocksForSources(count), calls f(u, source, its target or -1) for this thread's
  // sources. Past the end, it gives the last source and no target.
  template <class F>
  TF_OPS_DEVICE void ForEachSource(Index count, const F& f) const {
    Index index[kSourcesPerThread];
    TF_OPS_UNROLL for (int u = 0; u < kSourcesPerThread; ++u) {
      index[u] = IndexOf(Min(Source(u), count - 1));
    }
    TF_OPS_UNROLL for (int u = 0; u < kSourcesPerThread; ++u) {
      const Index source = Source(u);
      f(u, Min(source, count - 1), source < count ? TargetOf(source, index[u]) : -1);
    }
  }

  static TF_OPS_DEVICE Index Source(int u) {
    return (Index{blockIdx.x} * kSourcesPerThread + u) * kUnpoolThreads + threadIdx.x;
  }

 private:
  TF_OPS_DEVICE Index TargetOf(Index source, Index index) const {
    Index image = source, in_image = images.Peel(image);
    const Index c = channels.Peel(in_image);
    return InPlane(index) ? image * targets_per_image + index * inner + c : -1;
  }
};

}  // namespace tf_ops::cuda
