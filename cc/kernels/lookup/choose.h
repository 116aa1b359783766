// Which lookup kernel runs, and how it divides its work.
#pragma once

#include <optional>

#include "cc/kernels/lookup/lookup.h"
#include "cc/kernels/unpool/long_sums.h"

namespace tf_ops {

// ---- CPU

// With radius 0 a lookup is plain sampling, whose kernels are faster. This gives their geometry if
// they are to run.
std::optional<Sampling> ChooseSampling(const Lookup& s);

ScatterSums ChooseScatterSums(const Lookup& s, DType type);

// The scatter cuts each image of the source into this many bands of rows, one for each task.
Index ChooseScatterBands(const Lookup& s, const CpuInfo& cpu);

// ---- GPU
//
// A pack is the channels that one load brings: 16 bytes of them, or one. `aligned` says that the
// job's two tensors with channels start at multiples of 16 bytes.

constexpr int kLookupThreads = 256;

// In the sorted scatter and the dot of four corners, a lane takes one wide pack or four single
// channels.
constexpr int PacksPerLane(int pack) { return pack > 1 ? 1 : 4; }

// A block of the kernels on tensor cores.
struct LookupMmaTile {
  static constexpr int kRows = 4, kColumns = 8, kThreads = 256;
  // The sum and the scatter take so many channels, and so many terms at a time.
  static constexpr int kChannels = kThreads, kTerms = kThreads;
  // Of a pixel's weights in shared memory. Eight pixels' then cover all the banks.
  static constexpr int kPitch = kTerms + 4;
  // The scatter looks at so many queries at a time.
  static constexpr int kListed = 8 * kThreads;
};

std::optional<Sampling> ChooseSampling(const Lookup& s, DType type, bool aligned,
                                       const GpuInfo& gpu);

enum class LookupSumVariant { kMma, kFma };

struct LookupSumChoice {
  LookupSumVariant variant;
  int pack;
  Index lanes;  // For kFma: the threads that share a query.
  GpuNeeds needs;
};

LookupSumChoice ChooseLookupSum(const Lookup& s, DType type, bool aligned, const GpuInfo& gpu);

enum class LookupDotVariant { kCorners, kMma, kSharedLoads };
constexpr int kSharedLoadsWarps = 4;

struct LookupDotChoice {
  LookupDotVariant variant;
  int pack;
  int lane_bits;  // For kCorners: 1 << lane_bits threads share a query.
  GpuNeeds needs;
};

LookupDotChoice ChooseLookupDot(const Lookup& s, DType type, bool aligned, const GpuInfo& gpu);

enum class LookupScatterVariant { kLists, kMma, kSorted };

struct LookupScatterChoice {
  LookupScatterVariant variant;
  int pack;
  Index lanes;  // The threads that cover a pixel's channels.
  GpuNeeds needs;
  int lane_bits = 0;   // For kLists: 1 << lane_bits of those lanes lie in one warp.
  int parts = 1;       // For kMma: the blocks that share a tile.
  int split_bits = 0;  // For kSorted: 1 << split_bits threads share each sum.
};

LookupScatterChoice ChooseLookupScatter(const Lookup& s, DType type, bool aligned,
                                        const GpuInfo& gpu);

}  // namespace tf_ops
