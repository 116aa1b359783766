// Unpool for any indices, in fixed point. Every kernel here returns at once unless `needs_sums` is
// set.
#pragma once

#include "cc/kernels/unpool/cuda/targets.cuh"

namespace tf_ops::cuda {

// One slice of the batch.
template <class T>
struct FixedPointSums {
  static constexpr int kLimbs = FixedPoint<T>::kLimbs;

  Targets targets;
  const T* values;
  T* out;
  const int* needs_sums;
  int* exponents;  // Each target's largest, biased as in float64, or 0 where no value arrives.
  Word* limbs;
  FixedPoint<T> format;
  Index first_image, threads, target_count;
  // See ForEachValue. A run's sources are `columns` elements apart, and an image has `runs` in
  // each.
  static constexpr int kRun = 8;
  Divider columns, runs;

  static TF_OPS_DEVICE double AsDouble(T value) { return static_cast<Wide<T>>(value); }
  static TF_OPS_DEVICE int ExponentOf(T value) {
    if constexpr (std::is_integral_v<T>) {
      return 1;
    } else {
      return cuda::ExponentOf(AsDouble(value));
    }
  }

  // A thread takes a run of neighbouring pixels in one channel. They often share their target, and
  // then need one atomic between them. Calls f(target, value, whether the next has another target).
  template <class F>
  TF_OPS_DEVICE void ForEachValue(const F& f) const {
    if (!*needs_sums) return;
    const Index inner = targets.inner, sources = targets.sources_per_image;
    for (Index thread = ThreadIndex(); thread < threads; thread += ThreadsInGrid()) {
      Index n = thread;
      Index column = columns.Peel(n);
      const Index step = columns.divisor, at = runs.Peel(n) * kRun * step + column;
      const Index c = targets.channels.Peel(column);
      Index index[kRun + 1];
      T value[kRun];
      TF_OPS_UNROLL for (int u = 0; u < kRun; ++u) {
        const bool present = at + u * step < sources;
        const Index source = (first_image + n) * sources + (present ? at + u * step : 0);
        index[u] = targets.IndexOf(source) | -Index{!present};
        value[u] = Read(values + source);
      }
      index[kRun] = -1;
      TF_OPS_UNROLL for (int u = 0; u < kRun; ++u) {
        if (!targets.InPlane(index[u])) continue;
        f(n * targets.targets_per_image + index[u] * inner + c, value[u], index[u] != index[u + 1]);
      }
    }
  }
};

__global__ void __launch_bounds__(kUnpoolThreads)
    UnpoolFixedPointClearKernel(const int* needs_sums, Pack<int, 4>* exponents, Index packs) {
  if (!*needs_sums) return;
  for (Index i = ThreadIndex(); i < packs; i += ThreadsInGrid()) exponents[i] = {};
}

// It also clears the limbs, of those targets only that have a source.
template <class T>
__global__ void __launch_bounds__(kUnpoolThreads)
    UnpoolFixedPointExponentsKernel(const FixedPointSums<T> s) {
  int exponent = 0;
  s.ForEachValue([&](Index target, T value, bool last) {
    exponent = Max(exponent, s.ExponentOf(value));
    if (!last) return;
    atomicMax(s.exponents + target, exponent);
    for (int limb = 0; limb < s.kLimbs; ++limb) s.limbs[target * s.kLimbs + limb] = 0;
    exponent = 0;
  });
}

template <class T>
__global__ void __launch_bounds__(kUnpoolThreads)
    UnpoolFixedPointAddKernel(const FixedPointSums<T> s) {
  Word sum[s.kLimbs] = {};
  s.ForEachValue([&](Index target, T value, bool last) {
    if constexpr (std::is_integral_v<T>) {
      sum[0] += value;
    } else {
      const int exponent = Read(s.exponents + target);
      if (exponent == kNotFinite)
        return s.format.Flag(s.AsDouble(value), s.limbs + target * s.kLimbs);
      s.format.Add(s.AsDouble(value), exponent, sum);
    }
    for (int limb = 0; limb < s.kLimbs && last; ++limb) {
      atomicAdd(s.limbs + target * s.kLimbs + limb, sum[limb]);
      sum[limb] = 0;
    }
  });
}

// Turns the sums back into T, four targets to a thread. Those without a source stay zero.
template <class T>
__global__ void __launch_bounds__(kUnpoolThreads)
    UnpoolFixedPointRoundKernel(const FixedPointSums<T> s) {
  if (!*s.needs_sums) return;
  for (Index i = ThreadIndex(); i < CeilDiv(s.target_count, 4); i += ThreadsInGrid()) {
    const Pack<int, 4> exponents = Read(reinterpret_cast<const Pack<int, 4>*>(s.exponents) + i);
    Word high[4];
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
      high[u] = exponents[u] ? Read(s.limbs + (4 * i + u) * s.kLimbs) : 0;
    }
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
      if (exponents[u] == 0) continue;
      T& out = s.out[s.first_image * s.targets.targets_per_image + 4 * i + u];
      if constexpr (std::is_integral_v<T>) {
        out = high[u];
      } else {
        out = s.format.Rounded(high[u], s.limbs + (4 * i + u) * s.kLimbs, exponents[u]);
      }
    }
  }
}

template <class T>
void LaunchFixedPoint(const Gpu& gpu, const Unpooling& u, const UnpoolGpuChoice& choice,
                      const Targets& targets, Array values, Array out, const int* needs_sums) {
  const Index most = choice.images_per_slice * targets.targets_per_image;
  const Temporary exponents(gpu, DType::kInt32, RoundUp(most, 4));
  const Temporary limbs(gpu, DType::kInt64, most * FixedPointSums<T>::kLimbs);
  FixedPointSums<T> s = {targets,    values.as<T>(),      out.as<T>(),
                         needs_sums, exponents.as<int>(), limbs.as<Word>()};
  s.format = FixedPoint<T>::For(u.pooled.pixels());
  // Down the rows, a warp's loads are contiguous.
  s.columns = Divider(u.pooled.size[1] >= s.kRun ? u.pooled.row_pitch() : targets.inner);
  s.runs = Divider(CeilDiv(targets.sources_per_image, s.kRun * s.columns.divisor));
  for (; s.first_image < u.full.outer(); s.first_image += choice.images_per_slice) {
    const Index images = Min(choice.images_per_slice, u.full.outer() - s.first_image);
    s.threads = images * s.runs.divisor * s.columns.divisor;
    s.target_count = images * targets.targets_per_image;
    const Index packs = CeilDiv(s.target_count, 4);
    Launch(gpu, UnpoolFixedPointClearKernel, StridingBlocks(choice, packs), needs_sums,
           exponents.as<Pack<int, 4>>(), packs);
    Launch(gpu, UnpoolFixedPointExponentsKernel<T>, StridingBlocks(choice, s.threads), s);
    Launch(gpu, UnpoolFixedPointAddKernel<T>, StridingBlocks(choice, s.threads), s);
    Launch(gpu, UnpoolFixedPointRoundKernel<T>, StridingBlocks(choice, packs), s);
  }
}

}  // namespace tf_ops::cuda
