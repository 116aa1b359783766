// Which kernel computes a cost volume or one of its gradients, and with what tiling.
#pragma once

#include "cc/kernels/correlation/plan.h"
#include "cc/kernels/correlation/row_tasks.h"

namespace tf_ops::correlation {

// What the lanes of a vector hold: one pixel's channels, or one channel of neighbouring pixels.
enum class CpuVariant { kChannelLanes, kRowLanes };

struct CpuChoice {
  CpuVariant variant;
  RowTasks tasks;
  // For the cost volume with kChannelLanes: whether a task finishes one source row at a time.
  bool row_by_row = false;
  // For the gradients with kChannelLanes: a pixel's channels are taken 1, 2 or 4 vectors at a time.
  int block_vectors = 1;
};

CpuChoice ChooseForward(const Correlation& c, DType type, const CpuInfo& cpu);
CpuChoice ChooseGrad(const Correlation& c, bool of_b, DType type, const CpuInfo& cpu);

enum class GpuVariant { kFma, kMma, kMmaRows };

struct GpuChoice {
  GpuVariant variant;
  GpuNeeds needs;
  // The kernel reads channels-last pixels of this many elements. Other inputs are repacked first.
  Index feature_pitch;
};

// Of the members below, only those of the chosen variant are set.

struct GpuForwardChoice : GpuChoice {
  std::vector<fma::Bundle> fma_bundles;
  fma::ForwardLayout fma_layout;
  mma::Plan mma_plan;
};

struct GpuGradChoice : GpuChoice {
  int block_channels;
  std::vector<Run> fma_runs;
  mma::Plan mma_plan;
  mma::OffsetRectangle rectangle;
  int weight_step_bytes;  // With kMmaRows: between the weights that one thread gathers.
};

GpuForwardChoice ChooseForward(const Correlation& c, DType type, const GpuInfo& gpu);
GpuGradChoice ChooseGrad(const Correlation& c, bool of_b, DType type, const GpuInfo& gpu);

}  // namespace tf_ops::correlation
