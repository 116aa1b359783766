// The bands of weights as tables in the GPU's memory. Kernels compute them, so that a launch
// neither copies from the host nor waits for the stream.
#pragma once

#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/resize/choose.h"

namespace tf_ops::cuda {

// An entry of the table serves `together` neighbouring results, and has the sources of them all.
template <class W>
struct DeviceBand {
  // The weight of a source that belongs only to the entry's other results. It must be skipped,
  // since that source may be infinite.
  static constexpr W kAbsent = -0.0;

  int together = 1;
  Index entries = 0, most_sources = 0;
  Taps* sources = nullptr;  // Of each entry.
  W* weights = nullptr;     // [most_sources, entries, together].
  // What each output of the forward map divides its weights by. A launch costs more than summing a
  // few weights again for each of them, so narrow filters have no such table.
  static constexpr int kNarrowTaps = 4;
  double* totals = nullptr;

  TF_OPS_DEVICE Index weight_count() const { return most_sources * entries * together; }
};

template <class W>
struct DeviceBands {
  DeviceBand<W> along[kAxes];
};

TF_OPS_DEVICE double TotalWeight(const ResizeAxis& axis, Index output, Taps taps) {
  const auto weight_of = axis.RawWeights(output);
  double total = 0;
  for (int input = taps.first; input < taps.end(); ++input) total += weight_of(input);
  return total != 0 ? total : 1;
}

// In both kernels the blocks take the axes in turn, and a thread fills one element of a table.
template <class W>
__global__ void __launch_bounds__(kResizeThreads)
    ResizeTotalsKernel(const __grid_constant__ Resizing r,
                       const __grid_constant__ DeviceBands<W> bands) {
  const int a = blockIdx.x % kAxes;
  const Index i = blockIdx.x / kAxes * Index{kResizeThreads} + threadIdx.x;
  const ResizeAxis& axis = r.axis[a];
  if (double* const totals = bands.along[a].totals; totals && i < axis.out) {
    totals[i] = TotalWeight(axis, i, axis.TapsOf(i));
  }
}

template <class W>
__global__ void __launch_bounds__(kResizeThreads)
    ResizeWeightsKernel(const __grid_constant__ Resizing r,
                        const __grid_constant__ DeviceBands<W> bands) {
  const int a = blockIdx.x % kAxes;
  const Index i = blockIdx.x / kAxes * Index{kResizeThreads} + threadIdx.x;
  const ResizeAxis& axis = r.axis[a];
  const DeviceBand<W>& band = bands.along[a];
  if (i >= band.weight_count()) return;
  const Index k = i / (band.entries * band.together), result = i % (band.entries * band.together);
  const Index entry = result / band.together, first = entry * band.together;
  const Index last = Min(first + band.together, r.to.size[a]) - 1;
  const Taps sources = r.adjoint ? axis.ReadersOf(first, last) : axis.TapsOf(first, last);
  if (k == 0 && result == first) band.sources[entry] = sources;
  W weight = band.kAbsent;
  if (k < sources.count && result < r.to.size[a]) {
    const Index output = r.adjoint ? sources.first + k : result;
    const Index input = r.adjoint ? result : sources.first + k;
    const Taps taps = axis.TapsOf(output);
    if (input >= taps.first && input < taps.end()) {
      const double total = band.totals ? band.totals[output] : TotalWeight(axis, output, taps);
      weight = axis.RawWeights(output)(input) / total;
      if (weight == 0) weight = 0;  // Not kAbsent.
    }
  }
  band.weights[i] = weight;
}

// `together` has an entry for each axis, and 0 for one that needs no table.
template <class W>
DeviceBands<W> MakeBands(const Gpu& gpu, const Resizing& r, const int (&together)[kAxes]) {
  DeviceBands<W> bands;
  Index totals = 0, weights = 0;
  for (int a = 0; a < kAxes; ++a) {
    if (together[a] == 0) continue;
    DeviceBand<W>& band = bands.along[a] = {together[a], CeilDiv(r.to.size[a], together[a])};
    band.sources = static_cast<Taps*>(gpu.Scratch(band.entries * sizeof(Taps)));
    band.most_sources = r.MostSources(a, band.together);
    const Index count = band.most_sources * band.entries * band.together;
    band.weights = static_cast<W*>(gpu.Scratch(count * sizeof(W)));
    weights = Max(weights, count);
    if (r.axis[a].width() <= band.kNarrowTaps) continue;
    band.totals = static_cast<double*>(gpu.Scratch(r.axis[a].out * sizeof(double)));
    totals = Max(totals, r.axis[a].out);
  }
  const auto blocks = [](Index threads) -> Blocks {
    return {kAxes * CeilDiv(threads, kResizeThreads), kResizeThreads};
  };
  if (totals > 0) Launch(gpu, ResizeTotalsKernel<W>, blocks(totals), r, bands);
  Launch(gpu, ResizeWeightsKernel<W>, blocks(weights), r, bands);
  return bands;
}

}  // namespace tf_ops::cuda
