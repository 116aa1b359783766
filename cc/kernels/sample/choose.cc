#include "cc/kernels/sample/choose.h"

#include "cc/kernels/core/bin_sort.h"
#include "cc/kernels/core/variant.h"

namespace tf_ops {
namespace {

const Variants<SampleLanes> kLanesOnCpu("sample/cpu",
                                        {"sample_lanes", "channel_lanes", "few_channel_lanes"});
const Variants<SampleStaging> kStagingOnCpu("sample_source/cpu",
                                            {"cells", "whole_images", "in_place"});
const Variants<SampleTaps> kTapsOnCpu("sample_taps/cpu", {"corners", "table"});
const Variants<ScatterSums> kScatterOnCpu("sample_scatter/cpu", {"float64_sums", "probed_sums"});
const Variants<SampleTaps> kTapsOnGpu("sample/gpu", {"corners", "table"});

enum class Finding { kInTeams, kAlone };
const Variants<Finding> kGatherOnGpu("sample_gather/gpu", {"teams", "alone"});
enum class Scatter { kSorted, kTiles };
const Variants<Scatter> kScatterOnGpu("sample_scatter/gpu", {"sorted", "tiles"});

// How many rounds of queries a thread takes.
enum class Walk { kTall, kShort };
const Variants<Walk> kWalkOnGpu("sample_walks/gpu", {"tall", "short"});

// Only a large job gets tiles that fill the shared memory, unless a test forces them.
enum class TileSize { kFull, kUsual };
const Variants<TileSize> kTileOnGpu("sample_tiles/gpu", {"full", "usual"});

// The samples that read one image of the source.
double SamplesPerSourceImage(const Sampling& s) {
  return 1.0 * s.queries.batch / s.source.batch * s.samples_per_image();
}

bool TeamsAreFaster(const Sampling& s, SampleKernel kernel, Index lanes) {
  // The dot's teams always read eight points. On an H100, teams make an encoder's sum 1.6 times as
  // fast, and its dot 2 times.
  return 4 * lanes >= 3 * RoundUp(lanes, kTeamLanes) &&
         s.points >= (kernel == SampleKernel::kDot ? kTeamLanes : kTeamLanes / 2);
}

// The sort is paid for each sample, and the gather's set-up for each cell. The batch size has no
// say, since it must not change the order of an image's sums. On an H100, sorting makes the
// scatter of attention or of a deformable convolution's columns 1.1 to 1.6 times as fast.
bool SortingIsFaster(const Sampling& s, Index lanes) {
  return lanes >= 8 && s.samples_per_image() >= 8 * s.cells_per_image();
}

// Whether each sample reads the corners of one box.
bool HasBoxes(const Sampling& s, DType type) {
  bool has = s.interpolation == Interpolation::kLinear && s.rank() > 1 && type != DType::kFloat64;
  for (int a = 0; a < s.rank(); ++a) {
    has &= s.border[a] <= Border::kEdge;
    for (int m = 0; m < s.derivative_count; ++m) has &= OrderOf(s.derivatives[m], a) < 2;
  }
  return has;
}

// The boxes that have a corner in one image of the source.
double BoxesPerImage(const Sampling& s) {
  double boxes = s.level_count == 0;
  for (int a = kAxes - s.rank(); a < kAxes; ++a) boxes *= s.source.size[a] + 1;
  for (int l = 0; l < s.level_count; ++l) {
    boxes += (s.levels[l].height + 1.0) * (s.levels[l].width + 1);
  }
  return boxes;
}

}  // namespace

SampleLanes ChooseSampleLanes(const Sampling& s, DType type, const CpuInfo& cpu) {
  const Index channels = s.group_channels(), lanes = cpu.vector_bytes / Max(SizeOf(type), 4);
  return kLanesOnCpu.Pick({{SampleLanes::kSamples, channels == 1 && s.points == 1},
                           {SampleLanes::kChannels, channels >= lanes, channels > lanes},
                           {SampleLanes::kFewChannels}});
}

SampleStaging ChooseSampleStaging(const Sampling& s, DType type) {
  // Converting a cell alone takes about this many times as long as in a whole row.
  constexpr int kCostOfLoneCell = 16;
  const bool ready = SizeOf(type) >= 4 && (!s.source.channels_first || s.source.channels == 1);
  const bool sparse = SamplesPerSourceImage(s) * s.taps() * kCostOfLoneCell < s.cells_per_image();
  return kStagingOnCpu.Pick({{SampleStaging::kCells, !ready, sparse},
                             {SampleStaging::kWholeImages, !ready},
                             {SampleStaging::kInPlace, ready}});
}

SampleTaps ChooseSampleTaps(const Sampling& s, SampleKernel kernel, DType type,
                            SampleStaging staging) {
  // Elements are numbered in 32 bits.
  bool has_boxes =
      HasBoxes(s, type) && staging != SampleStaging::kCells && s.samples_per_query() == 1 &&
      (kernel == SampleKernel::kSum || s.source.channels <= kMaxCornerChannels) &&
      s.source.pixels() * s.source.channels <= INT32_MAX &&
      (kernel == SampleKernel::kDot || (s.derivative_count == 1 && s.derivatives[0] == 0));
  for (int a = kAxes - s.rank(); a < kAxes; ++a) has_boxes &= s.source.size[a] > 1;
  return kTapsOnCpu.Pick({{SampleTaps::kCorners, has_boxes}, {SampleTaps::kTable}});
}

int QueriesPerChunk(const Sampling& s) {
  // A chunk's table of taps then stays in the first-level cache.
  const int samples = s.taps() <= 8 ? 256 : s.taps() <= 16 ? 128 : 32;
  return Max(samples / s.samples_per_query(), 1);
}

ScatterSums ChooseScatterSums(const Sampling& s, DType type) {
  // No probe is needed where even the average cell has a long sum.
  const bool crowded = SamplesPerSourceImage(s) / s.cells_per_image() >= kLongSum;
  return kScatterOnCpu.Pick(
      {{ScatterSums::kFloat64, IsNarrowFloat(type), crowded}, {ScatterSums::kProbed}});
}

Index ChooseScatterBands(const Sampling& s, const CpuInfo& cpu) {
  // Samples near a band's end are located twice, so there are no more than the threads need.
  return Min(s.source.size[kAxes - s.rank()], CeilDiv(cpu.threads, s.source.batch));
}

SampleGpuChoice ChooseSampleOnGpu(const Sampling& s, SampleKernel kernel, DType type,
                                  bool aligned) {
  // The corners' kernels number elements, boxes and threads in 31 bits.
  const double per_image =
      Max(BoxesPerImage(s) * s.groups, 1.0 * s.source.pixels() * s.source.channels);
  const double per_query =
      Max<Index>(s.source.channels, s.samples_per_query() * Max(s.rank(), s.derivative_count));
  const bool fits =
      Max(per_image * s.source.batch, per_query * s.queries.batch * s.queries.pixels()) < INT32_MAX;
  SampleGpuChoice choice = {
      kTapsOnGpu.Pick({{SampleTaps::kCorners, HasBoxes(s, type) && fits}, {SampleTaps::kTable}})};
  const bool corners = choice.variant == SampleTaps::kCorners;
  const int widest = corners ? 4 : 16 / SizeOf(type);
  const Index channels = s.group_channels();
  const bool packs = (corners || IsNarrowFloat(type)) && aligned && !s.source.channels_first &&
                     channels % widest == 0;
  choice.pack = packs ? widest : 1;
  choice.channels_each = packs ? widest : corners && channels == 1 ? 1 : 4;
  choice.lanes = CeilDiv(channels, choice.channels_each);
  // Neighbouring threads should read neighbouring elements: with channels first, those are samples.
  const int most_bits = s.source.channels_first ? 0 : 3;
  while (choice.lane_bits < most_bits && 2 << choice.lane_bits <= choice.lanes) {
    ++choice.lane_bits;
  }
  if (!corners) return choice;
  const bool is_packed_plane = packs && s.rank() == 2 && IsFloat(type);
  if (kernel == SampleKernel::kScatter) {
    const bool can_sort = is_packed_plane && s.derivative_count == 1 && s.derivatives[0] == 0;
    choice.sorts =
        kScatterOnGpu.Pick({{Scatter::kSorted, can_sort, SortingIsFaster(s, choice.lanes)},
                            {Scatter::kTiles}}) == Scatter::kSorted;
    choice.needs = choice.sorts ? kBinSortNeeds : GpuNeeds{kSampleThreads, kTileSharedBytes};
    return choice;
  }
  choice.in_teams = kGatherOnGpu.Pick({{Finding::kInTeams, is_packed_plane,
                                        TeamsAreFaster(s, kernel, choice.lanes)},
                                       {Finding::kAlone}}) == Finding::kInTeams;
  if (choice.in_teams) return choice;
  // A thread takes several queries if they are short, and enough threads remain to fill any GPU.
  const bool is_short =
      s.points == 1 && (kernel == SampleKernel::kSum || choice.lanes <= 1 << choice.lane_bits);
  const bool has_many = is_short && s.queries.pixels() >= 256 &&
                        s.queries.batch * s.samples_per_image() * choice.lanes >= 1 << 20;
  const Walk walk = kWalkOnGpu.Pick({{Walk::kTall, true, has_many}, {Walk::kShort}});
  choice.rounds = walk == Walk::kTall ? 4 : 1;
  return choice;
}

SampleTiling ChooseSampleTiling(const Sampling& s, const SampleGpuChoice& choice,
                                const GpuInfo& gpu) {
  constexpr int kMostLanes = 8, kBlocksPerMultiprocessor = 4;
  // The samples that a block should expect at most, times their lanes.
  constexpr int kMostWork = 32768;
  SampleTiling tiling = {};
  tiling.slabs = s.source.channels_first ? choice.lanes : CeilDiv(choice.lanes, kMostLanes);
  tiling.lanes = CeilDiv(choice.lanes, tiling.slabs);
  const bool full =
      kTileOnGpu.Pick({{TileSize::kFull, true, false}, {TileSize::kUsual}}) == TileSize::kFull;
  const int levels = Max(s.level_count, 1);
  const double work = SamplesPerSourceImage(s) / s.groups / levels * tiling.lanes;
  const double slabs = 1.0 * s.source.batch * s.groups * levels * tiling.slabs;
  for (int l = 0; l < levels; ++l) {
    int sizes[kAxes] = {1, 1, 1};
    for (int a = 0; a < s.rank(); ++a) {
      sizes[a] = (s.level_count ? s.levels[l].Axis<float>(a) : s.Axis<float>(a)).size;
    }
    const double pixels = 1.0 * sizes[0] * sizes[1] * sizes[2];
    const double tiles =
        Max(work / kMostWork, kBlocksPerMultiprocessor * gpu.multiprocessors / slabs);
    const double most = Min<double>(full ? kTileSums : pixels / tiles,
                                    kTileSums / choice.channels_each / tiling.lanes);
    // The sides double in turn. Rows have a head start, since they lie together in memory.
    LevelTiling& level = tiling.levels[l] = {{1, 1, s.rank() == 3}, {}, tiling.tiles};
    for (int turn = 0; turn < 16 * kAxes && 2 * level.pixels() <= most; ++turn) {
      const int a = Max(turn - 1, 0) % kAxes;
      level.side_bits[a] += 1 << level.side_bits[a] < sizes[a];
    }
    for (int a = 0; a < kAxes; ++a) {
      level.tiles[a] = pixels > 0 ? CeilDiv(sizes[a], 1 << level.side_bits[a]) : 0;
    }
    tiling.tiles += level.tiles[0] * level.tiles[1] * level.tiles[2];
  }
  return tiling;
}

}  // namespace tf_ops
