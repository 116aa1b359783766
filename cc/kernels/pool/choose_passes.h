// Whether a pool, or the gradient of a max pool, takes its window whole or one axis at a time.
// choose.h then picks the kernel for each window that is taken whole.
#pragma once

#include "cc/kernels/pool/avg_pool.h"
#include "cc/kernels/pool/van_herk.h"
#include "cc/kernels/window/gpu_lines.h"

namespace tf_ops {

struct PoolPasses {
  std::vector<AxisSet> sets;  // Empty if the window is taken whole.
  AxisSet van_herk = 0;       // The axes that pool/van_herk.h takes, each in a pass of its own.
  PyramidBlocks blocks = PyramidBlocks::kOfSixteen;
};

PoolPasses ChooseMaxPoolPasses(const Window& w, bool with_winners, const CpuInfo& cpu);
// `fits_stencil` says that the stencil kernel is the fastest for the whole window.
PoolPasses ChooseMaxPoolPasses(const Window& w, DType type, bool with_winners, bool fits_stencil,
                               const GpuInfo& gpu);
PoolPasses ChooseAvgPoolPasses(const Average& average, const CpuInfo& cpu);
PoolPasses ChooseAvgPoolPasses(const Average& average, DType type, const GpuInfo& gpu);

// For a pass that pool/van_herk.h describes. If pool/cpu/doubling-inl.h is to take it, this is the
// number of destinations in a task.
std::optional<int> ChooseDoubling(const VanHerk& plan, const CpuInfo& cpu);

// The same on a GPU, where window/gpu_lines.h may take it. `type` is that of the sources.
std::optional<LineTiling> ChooseMaxLines(const VanHerk& plan, DType type, bool with_taps,
                                         const GpuInfo& gpu);
std::optional<LineTiling> ChooseMeanLines(const VanHerk& plan, DType type, const GpuInfo& gpu);

// pool/cuda/axis_scatter.cuh, and WinnerScatter. On the CPU, WinnerScatter is the faster.
enum class MaxPoolGradVariant { kPerAxis, kWhole };

MaxPoolGradVariant ChooseMaxPoolGrad(const Window& w, DType type, DType winners, const GpuInfo&);

struct AxisScatterTiling {
  static constexpr int kThreads = 128;

  int stretch;  // The results of one thread.
  GpuNeeds needs;
};

AxisScatterTiling TileAxisScatter(const Axis& axis);

}  // namespace tf_ops
