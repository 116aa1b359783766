// Which kernel a rank filter takes.
#pragma once

#include "cc/kernels/rank/rank.h"

namespace tf_ops {

constexpr int kRankThreads = 256;

// A sorting network in registers; a search that finds the result one bit at a time; or a network
// for any footprint, which a CPU runs in memory and a GPU in registers.
enum class RankVariant { kNetwork, kBitwise, kExchanges };
constexpr int kMaxExchangedTaps = 128, kMaxExchangedTapsOnGpu = 32;

struct RankCpuChoice {
  RankVariant variant;
  // A task's results: so many rows, by so many elements of each.
  int rows;
  Index length;
};

RankCpuChoice Choose(const RankFilter& f, DType type, const CpuInfo& cpu);
RankVariant Choose(const RankFilter& f, DType type, bool with_indices, const GpuInfo& gpu);

// How far the gradient looks around each pixel, 1 or 2. With 0, it takes the general Unpool.
int ChooseGatherReach(const RankFilter& f, DType type, const GpuInfo& gpu);

}  // namespace tf_ops
