// Which sampling kernel runs, and how it divides its work.
#pragma once

#include "cc/kernels/core/variant.h"
#include "cc/kernels/sample/sample.h"
#include "cc/kernels/unpool/long_sums.h"

namespace tf_ops {

// ---- CPU

// What the lanes of a vector hold: a sample each, or the channels of one cell.
enum class SampleLanes { kSamples, kChannels, kFewChannels };
constexpr int kFewChannelLanes = 4;

SampleLanes ChooseSampleLanes(const Sampling& s, DType type, const CpuInfo& cpu);

// How an image that is not float with channels last becomes so: only the cells that are read, as
// they are read, or all of it beforehand.
enum class SampleStaging { kCells, kWholeImages, kInPlace };

SampleStaging ChooseSampleStaging(const Sampling& s, DType type);

// How the pixels are found: as the corners of a box for each sample, or from a table of all taps.
enum class SampleTaps { kCorners, kTable };
enum class SampleKernel { kSum, kScatter, kDot };
// Only the sum takes corners with more channels than these.
constexpr int kMaxCornerChannels = 4;

SampleTaps ChooseSampleTaps(const Sampling& s, SampleKernel kernel, DType type,
                            SampleStaging staging = SampleStaging::kInPlace);

// The queries whose taps are found together.
int QueriesPerChunk(const Sampling& s);

ScatterSums ChooseScatterSums(const Sampling& s, DType type);

// The scatter cuts each image into this many bands along its first axis, one for each task.
Index ChooseScatterBands(const Sampling& s, const CpuInfo& cpu);

// ---- GPU

constexpr int kSampleThreads = 256, kTeamLanes = 8;

struct SampleGpuChoice {
  SampleTaps variant;
  // A thread takes one pack of channels, or a few single ones.
  int pack, channels_each;
  Index lanes;     // The threads that cover a group's channels.
  int lane_bits;   // In SampleDot and the sorted scatter, 1 << lane_bits threads share a sample.
  int rounds = 1;  // With corners, the queries that a thread takes.
  bool in_teams = false;  // With corners, kTeamLanes threads share the work of finding them.
  bool sorts = false;     // With corners, the scatter sorts its samples instead of cutting tiles.
  GpuNeeds needs = {kSampleThreads};
};

// `aligned` says that the job's tensors with channels start at multiples of 16 bytes.
SampleGpuChoice ChooseSampleOnGpu(const Sampling& s, SampleKernel kernel, DType type, bool aligned);

// The scatter by corners cuts the image, or each level, into tiles whose sides are powers of two.
struct LevelTiling {
  int side_bits[kAxes], tiles[kAxes];
  uint32_t first_tile;

  TF_OPS_INLINE int pixels() const { return 1 << (side_bits[0] + side_bits[1] + side_bits[2]); }
};

// The most pixels times channels that a tile has, and the shared memory for their sums.
constexpr int kTileSums = 4096, kTileSharedBytes = 34 << 10;

struct SampleTiling {
  // A block takes a slab of a group's channels, with this many threads for each sample.
  int lanes, slabs;
  uint32_t tiles;  // Of one image.
  LevelTiling levels[kMaxLevels];
};

SampleTiling ChooseSampleTiling(const Sampling& s, const SampleGpuChoice& choice,
                                const GpuInfo& gpu);

}  // namespace tf_ops
