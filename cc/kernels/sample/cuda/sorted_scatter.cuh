// SampleScatter for several samples to a pixel, as in attention. A stable sort puts the samples of
// each box together. A pixel is a corner of four boxes, and gathers from their samples in order, so
// the sums need neither atomics nor integers.
#pragma once

#include "cc/kernels/core/bin_sort.h"
#include "cc/kernels/core/cuda/long_sum.cuh"
#include "cc/kernels/sample/cuda/corners.cuh"

namespace tf_ops::cuda {

// A plane is one group of one image of the source. A bin is a box of a plane, and has the plane in
// its low bits. The samples are listed plane by plane, so those bits need no sorting.
struct BoxBins {
  uint32_t first_box[kMaxLevels + 1] = {};  // Of each level.
  int plane_bits = 0;
  uint32_t count, sample_count;
  bool shares_source;
  Divider by_points, by_queries, by_images, by_image_samples, by_query_samples;

  BoxBins(const Sampling& s, const CornerSamples& all)
      : sample_count(s.queries.batch * s.samples_per_image()),
        shares_source(s.source.batch == 1),
        by_points(s.points),
        by_queries(s.queries.pixels()),
        by_images(s.queries.batch),
        by_image_samples(s.samples_per_image()),
        by_query_samples(s.samples_per_query()) {
    while (1 << plane_bits < s.source.batch * s.groups) ++plane_bits;
    for (int l = 0; l < all.level_count; ++l) {
      const CornerLevel& level = all.levels[l];
      first_box[l + 1] = first_box[l] + (level.axis[0].size + 1) * (level.axis[1].size + 1);
    }
    count = first_box[all.level_count] << plane_bits;
  }

  // The box of level `l` whose low corner is (x, y). Both may be -1.
  TF_OPS_DEVICE uint32_t Of(const CornerSamples& all, int l, int x, int y, uint32_t n,
                            uint32_t group) const {
    const uint32_t box = first_box[l] + (y + 1) * (all.levels[l].axis[0].size + 1) + x + 1;
    return box << plane_bits | (shares_source ? group : group * uint32_t(by_images.divisor) + n);
  }
};

__global__ void __launch_bounds__(kSampleThreads)
    SortedScatterBinsKernel(const __grid_constant__ CornerSamples all,
                            const __grid_constant__ BoxBins bins, const BinnedItems out) {
  const uint32_t i = ThreadIndex();
  if (i >= bins.sample_count) return;
  uint32_t group = i;
  const uint32_t point = bins.by_points.Peel(group), query = bins.by_queries.Peel(group);
  const uint32_t n = bins.by_images.Peel(group), l = all.by_level_points.Divide(point);
  const uint32_t sample = (query * all.groups + group) * all.points + point;
  const auto box = all.BoxOf(all.levels[l], sample, all.CoordinatesOf<2>(n, sample));
  const bool adds = !box.is_nan && box.HasCornerInside(all.levels[l]);
  out.bins[i] = adds ? bins.Of(all, l, box.low[0], box.low[1], n, group) : bins.count;
  out.items[i] = n * uint32_t(bins.by_image_samples.divisor) + sample;
}

// All that the gather needs of a sample, in one load.
struct alignas(16) SortedSample {
  uint32_t first_value;
  float weight, fraction[2];
};

__global__ void __launch_bounds__(kSampleThreads)
    SortedScatterSamplesKernel(const __grid_constant__ CornerSamples all,
                               const __grid_constant__ BoxBins bins, const uint32_t* sorted,
                               SortedSample* out) {
  if (ThreadIndex() >= bins.sample_count) return;
  uint32_t n = Read(sorted + ThreadIndex());
  const uint32_t sample = bins.by_image_samples.Peel(n);
  uint32_t query = sample, result = sample;
  const auto coordinates = all.CoordinatesOf<2>(n, sample);
  const float weight = all.WeightOf(n, sample, 0);
  bins.by_query_samples.Peel(query);
  const auto box = all.BoxOf(all.LevelOf<2>(bins.by_points.Peel(result)), sample, coordinates);
  out[ThreadIndex()] = {
      all.in_values.At(n, query), weight * all.factor, {box.fraction[0], box.fraction[1]}};
}

// A pixel has 1 << lane_bits threads for each of its boxes, which cover a slab of its channels.
struct SortedPixels {
  int lane_bits;
  Divider by_slabs, by_pixels, by_groups;
  uint32_t count;  // Of all pixels' slabs.

  SortedPixels(const Sampling& s, const SampleGpuChoice& choice)
      : lane_bits(choice.lane_bits),
        by_slabs(CeilDiv(choice.lanes, 1 << lane_bits)),
        by_pixels(s.source.pixels()),
        by_groups(s.groups),
        count(s.source.batch * s.cells_per_image() * by_slabs.divisor) {}

  Blocks blocks() const {
    return {CeilDiv(count, kSampleThreads >> (2 + lane_bits)), kSampleThreads};
  }
};

// The sum of what samples [first, end) put on one corner of their box.
template <class T>
TF_OPS_DEVICE Pack<float, 4> SumAtCorner(const SortedSample* samples, uint32_t first, uint32_t end,
                                         int corner, const T* values) {
  constexpr int kAtOnce = 4, kCarryEvery = 64;
  Pack<float, 4> recent = {}, total = {};
  _Pragma("unroll 1") for (uint32_t at = first; at < end; at += kAtOnce) {
    SortedSample own[kAtOnce];
    Pack<T, 4> loaded[kAtOnce];
    TF_OPS_UNROLL for (int i = 0; i < kAtOnce; ++i) {
      own[i] = Read(Advance(samples, min(at + i, end - 1)));
    }
    TF_OPS_UNROLL for (int i = 0; i < kAtOnce; ++i) {
      loaded[i] = Read(reinterpret_cast<const Pack<T, 4>*>(Advance(values, own[i].first_value)));
    }
    TF_OPS_UNROLL for (int i = 0; i < kAtOnce; ++i) {
      float weight = own[i].weight;
      TF_OPS_UNROLL for (int a = 0; a < 2; ++a) {
        weight *= corner >> a & 1 ? own[i].fraction[a] : 1 - own[i].fraction[a];
      }
      TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
        const float sum = recent[u] + weight * static_cast<float>(loaded[i][u]);
        recent[u] = at + i < end ? sum : recent[u];
      }
    }
    if ((at + kAtOnce - first) % kCarryEvery == 0) CarryOver(recent, total);
  }
  TF_OPS_UNROLL for (int u = 0; u < 4; ++u) total[u] += recent[u];
  return total;
}

// The blocks that a multiprocessor should have room for. Under capability 7.5 it holds only 1,024
// threads.
#if __CUDA_ARCH__ == 750
constexpr int kSortedScatterBlocks = 4;
#else
constexpr int kSortedScatterBlocks = 5;
#endif

template <class T>
__global__ void __launch_bounds__(kSampleThreads, kSortedScatterBlocks)
    SortedScatterSumKernel(const __grid_constant__ CornerSamples all,
                           const __grid_constant__ BoxBins bins, const SortedPixels pixels,
                           const uint32_t* starts, const SortedSample* samples, const T* values,
                           T* image) {
  const int lane = threadIdx.x & ((1 << pixels.lane_bits) - 1);
  const int corner = threadIdx.x >> pixels.lane_bits & 3;
  // The last levels have the longest sums, so they go first. Spare threads stay for the shuffles.
  const uint32_t turn = ThreadIndex() >> (2 + pixels.lane_bits);
  uint32_t n = pixels.count - 1 - min(turn, pixels.count - 1);
  const int channel = 4 * ((pixels.by_slabs.Peel(n) << pixels.lane_bits) + lane);
  const uint32_t pixel = pixels.by_pixels.Peel(n), group = pixels.by_groups.Peel(n);
  int l = 0;
  while (l + 1 < all.level_count && pixel >= all.levels[l + 1].first_pixel) ++l;
  const uint32_t in_level = pixel - all.levels[l].first_pixel, width = all.levels[l].axis[0].size;
  const int x = in_level % width - corner % 2, y = in_level / width - corner / 2;
  const uint32_t* const start = starts + bins.Of(all, l, x, y, n, group);
  const bool is_wanted = turn < pixels.count && channel < all.channels;
  Pack<float, 4> sum = SumAtCorner(samples, Read(start), is_wanted ? Read(start + 1) : 0, corner,
                                   values + (group * all.channels + channel));
  TF_OPS_UNROLL for (int step = 1; step < 4; step *= 2) {
    TF_OPS_UNROLL for (float& own : sum.v) {
      own += __shfl_xor_sync(~0u, own, step << pixels.lane_bits);
    }
  }
  if (!is_wanted || corner > 0) return;
  T* const to = Advance(image, all.in_source.At(n, pixel, group * all.channels + channel));
  *reinterpret_cast<Pack<T, 4>*>(to) = Cast<T>(sum);
}

inline void LaunchSortedScatter(const Gpu& gpu, const Sampling& s, const SampleGpuChoice& choice,
                                const CornerSamples& all, Array values, Array image) {
  const BoxBins bins(s, all);
  const Blocks of_samples = {CeilDiv(bins.sample_count, kSampleThreads), kSampleThreads};
  const BinnedItems listed = MakeBinnedItems(gpu, bins.sample_count);
  Launch(gpu, SortedScatterBinsKernel, of_samples, all, bins, listed);
  const SortedItems sorted = SortByBin(gpu, listed, bins.sample_count, bins.count, bins.plane_bits);
  auto* const samples =
      static_cast<SortedSample*>(gpu.Scratch(bins.sample_count * sizeof(SortedSample)));
  Launch(gpu, SortedScatterSamplesKernel, of_samples, all, bins, sorted.items, samples);
  const SortedPixels pixels(s, choice);
  DispatchNarrowFloats(image.type, [&](auto element) {
    using T = decltype(element);
    Launch(gpu, SortedScatterSumKernel<T>, pixels.blocks(), all, bins, pixels, sorted.starts,
           samples, values.as<T>(), image.as<T>());
  });
}

}  // namespace tf_ops::cuda
