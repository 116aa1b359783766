// A stable sort of numbered items into bins on a GPU. A scatter whose terms are sorted by their
// target becomes a gather, with a fixed order.
#pragma once

#include "cc/kernels/core/device.h"

namespace tf_ops {

// The bins of some items, and the items' numbers, in the GPU's memory.
struct BinnedItems {
  uint32_t *bins, *items;
};

struct SortedItems : BinnedItems {
  const uint32_t* starts;  // Where each bin begins, and then where the last one ends.
};

constexpr GpuNeeds kBinSortNeeds = {512, 42 << 10};

// Room for `count` items, which the caller fills.
BinnedItems MakeBinnedItems(const Gpu& gpu, Index count);

// There must be items, and this overwrites `given`. Items that belong in no bin have the bin
// `bin_count`. The items must already be in order by the lowest `sorted_bits` of their bins, those
// aside.
SortedItems SortByBin(const Gpu& gpu, BinnedItems given, Index count, Index bin_count,
                      int sorted_bits = 0);

}  // namespace tf_ops
