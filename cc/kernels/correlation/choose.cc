#include "cc/kernels/correlation/choose.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "cc/kernels/core/tensor_cores.h"
#include "cc/kernels/core/variant.h"

namespace tf_ops::correlation {
namespace {

enum class RowLength { kSplit, kWhole };

const Variants<CpuVariant> kForwardOnCpu("correlation/cpu", {"channel_lanes", "row_lanes"});
const Variants<CpuVariant> kGradOnCpu("correlation_grad/cpu", {"channel_lanes", "row_lanes"});
const Variants<RowLength> kRowsOnCpu("correlation_rows/cpu", {"split", "whole"});
const Variants<GpuVariant> kForwardOnGpu("correlation/gpu", {"fma", "mma"});
const Variants<GpuVariant> kGradOnGpu("correlation_grad/gpu", {"fma", "mma", "mma_rows"});

// The half types are summed as float32.
int SumBytes(DType type) { return Max(SizeOf(type), 4); }

// ---- CPU ----

RowTasks ChooseTasks(const Correlation& c, bool reversed) {
  RowTasks tasks(c, reversed);
  // A task's part of the cost volume and its source rows should fit the second-level cache. But a
  // task that is narrower than its halo would mostly pack the same sources as its neighbours.
  const Index cached_pixels = std::clamp<Index>(65536 / c.volume.channels, 48, 160);
  const Index row = c.features.size[2];
  const Index parts = CeilDiv(row, Max<Index>(cached_pixels * c.stride, tasks.halo));
  if (kRowsOnCpu.Pick({{RowLength::kSplit, row > 1, parts > 1}, {RowLength::kWhole}}) ==
      RowLength::kSplit) {
    tasks.width = CeilDiv(row, Max<Index>(parts, 2));
  }
  return tasks;
}

// Compares the lanes, used or wasted, that each kernel spends on one offset of one row.
bool ChannelLanesAreFaster(const Correlation& c, Index lanes, const CpuInfo& cpu) {
  const Index width = c.features.size[2], channels = c.features.channels;
  // Pixels go three at a time, and adding up a result's lanes takes three more instructions.
  const Index phases = Min<Index>(c.stride, width);
  const double pixels = phases * RoundUp(CeilDiv(width, phases), 3);
  const double along_channels = pixels * (RoundUp(channels, lanes) + 3 * lanes);
  const double along_row = static_cast<double>(RoundUp(width + 2 * c.stride, lanes)) * channels;
  // Where a vector is a whole cache line, nearly every load along a row straddles two. This factor
  // turns AVX-512 to the channels from 32 of them on, unless they would have to be transposed.
  const bool straddles = cpu.vector_bytes == 64 && !c.features.channels_first;
  return along_channels < along_row * (straddles ? 2.5 : 1);
}

// ---- GPU ----

bool CanUseTensorCores(const Correlation& c, DType type, const GpuInfo& gpu) {
  // The kernels keep a pixel's index within its plane, and a pixel's bytes, in 32 bits.
  const Image& image = c.features;
  return TensorCoresTake(type, gpu) && image.size[1] * image.size[2] < INT_MAX &&
         image.channels <= 1 << 28;
}

// The cells in each of two stages that share `bytes`.
int MmaStageCells(int bytes) {
  const int cells = bytes / 2 / mma::kCellBytes / mma::kCellsAtOnce * mma::kCellsAtOnce;
  return Min(cells, mma::kMaxCells);
}

// Repacking fills each pixel up with zeros, to whole quads of channels and whole 16-byte units.
Index PitchOfWholeUnits(const Image& image, DType type) {
  return RoundUp(image.channels, SizeOf(type) == 2 ? 8 : 4);
}

// A kernel that can read single quads of a half type needs no repacking as often.
Index PitchOfQuads(const Image& image, DType type) {
  return image.channels % 4 == 0 ? image.channels : PitchOfWholeUnits(image, type);
}

// The runs that a block should take.
int RunsPerBlock(const Correlation& c, Index all_runs, const GpuInfo& gpu) {
  using namespace fma;
  constexpr int kFewChannels = 24, kFewestRuns = 3;
  // With few channels a block mostly waits for memory, so a second one must fit beside it.
  const int most = c.features.channels <= kFewChannels ? kMaxWarps / 2 : kMaxRuns;
  // The last wave of blocks takes as long as a full one. Smaller blocks may fill it.
  const Index tiles = CountTiles(c.features, c.stride, {kTileHeight, kTileWidth});
  const auto waves = [&](int n) {
    return CeilDiv(tiles * CeilDiv(all_runs, n), gpu.multiprocessors);
  };
  int runs = most;
  while (runs > kFewestRuns && waves(runs - 1) == waves(most)) --runs;
  // One run fewer does not pay for the sources that more blocks load again.
  return runs + 1 < most ? runs : most;
}

GpuForwardChoice PlanForwardFma(const Correlation& c, DType type, const GpuInfo& gpu) {
  using namespace fma;
  // Nine runs of nine offsets, one below the other, take 16 * 41 cells.
  constexpr int kMaxSourceCells = 680;
  const auto cell_bytes = [&](int quad_shift) { return (8 * SumBytes(type) << quad_shift) + 8; };
  // Odd pitches spread the results over the banks.
  const auto pixel_pitch = [](int runs) { return runs * kLongestRun | 1; };
  const auto row_pitch = [&](int runs) { return kTileWidth * pixel_pitch(runs) + 1; };
  const auto result_bytes = [&](int runs) {
    return kTileHeight * row_pitch(runs) * SumBytes(type);
  };

  const std::vector<Run> all_runs = c.SplitRuns(kLongestRun);
  int max_runs = RunsPerBlock(c, all_runs.size(), gpu);
  while (result_bytes(max_runs) > gpu.shared_bytes) --max_runs;
  const int max_cells = gpu.shared_bytes / cell_bytes(0) / 8 * 8 - kACells;
  std::vector<Bundle> bundles = PlanBundles(c, all_runs, max_runs, Min(max_cells, kMaxSourceCells));
  int cells = 0, runs = 0;
  for (const Bundle& b : bundles) {
    cells = Max(cells, kACells + b.rows * b.pitch());
    runs = Max(runs, b.run_count);
  }

  // A block that has over half of a multiprocessor's warps runs alone there. It takes the other
  // warps to do its copying, and sixteen channels at a time. Eight leave room for a second block.
  const bool alone = 2 * runs > kMaxWarps;
  int quad_shift = alone ? 2 : 1;
  // The padding puts the quads of one pixel in different banks.
  const auto padded_cells = [&] { return RoundUp(cells, 8) + (8 >> quad_shift) % 8; };
  const auto stage_bytes = [&] { return padded_cells() * cell_bytes(quad_shift); };
  while (quad_shift > 0 && stage_bytes() > gpu.shared_bytes) --quad_shift;

  const int warps = alone ? kMaxWarps : Max(runs, 4);
  const GpuNeeds needs = {32 * warps, Max(stage_bytes(), result_bytes(runs))};
  return {{GpuVariant::kFma, needs, PitchOfQuads(c.features, type)},
          std::move(bundles),
          {alone ? runs : 0, quad_shift, padded_cells(), pixel_pitch(runs), row_pitch(runs)}};
}

GpuForwardChoice PlanForwardMma(const Correlation& c, DType type, int max_cells) {
  using namespace mma;
  GpuForwardChoice choice = {{GpuVariant::kMma, {}, PitchOfQuads(c.features, type)}};
  choice.mma_plan = PlanBundles(c, c.SplitRuns(kLongestRun), kMaxStrips, max_cells);
  const int stages = choice.feature_pitch * SizeOf(type) > kCellBytes ? 2 : 1;
  const int bytes = Max(stages * (kTileBytes + choice.mma_plan.source_bytes),
                        kWarps * ResultTableBytes(SizeOf(type)));
  choice.needs = {32 * kWarps, bytes, kMmaArchitecture};
  return choice;
}

GpuGradChoice PlanGradFma(const Correlation& c, bool of_b, DType type) {
  using namespace fma;
  const int bytes = kGradWarps * kLongestRun * kWeightPitch * SumBytes(type);
  return {{GpuVariant::kFma, {32 * kGradWarps, bytes}, PitchOfQuads(c.features, type)},
          kGradChannels,
          c.RunsInImage(kLongestRun, of_b)};
}

GpuGradChoice PlanGradMma(const Correlation& c, bool of_b, DType type, int max_cells) {
  using namespace mma;
  const int element_bytes = SizeOf(type);
  const Index channels = c.features.channels;
  GpuGradChoice choice = {{GpuVariant::kMma, {}, PitchOfWholeUnits(c.features, type)}};
  // Every block gathers all its weights, so it takes as many channels as its registers hold.
  choice.block_channels = channels <= 32 ? 32 : 64;
  const Plan& plan = choice.mma_plan =
      PlanBundles(c, c.RunsInImage(kLongestRun, of_b), MaxGradStrips(element_bytes), max_cells);
  const int stages = plan.bundles.size() > 1 || channels * element_bytes > kCellBytes ? 2 : 1;
  const int bytes = kWarps * WeightTableBytes(element_bytes) + stages * plan.source_bytes;
  choice.needs = {32 * kWarps, bytes, kMmaArchitecture};
  return choice;
}

// Nothing, unless the offsets form a rectangle and the kernel fits the GPU.
std::optional<GpuGradChoice> PlanGradMmaRows(const Correlation& c, bool of_b, DType type,
                                             const GpuInfo& gpu) {
  using namespace mma;
  // The distance across a strip of source pixels must fit 32 bits, in bytes.
  if (c.features.channels > 1 << 24) return std::nullopt;
  const auto rectangle = AsRectangle(c.RunsInImage(rows::kLongestRun, of_b), c.stride);
  if (!rectangle) return std::nullopt;

  const int count = rectangle->count;
  const bool offsets_last = c.volume.channel_pitch() == 1;
  const Index weight_step_bytes =
      SizeOf(type) * (offsets_last ? c.stride * c.volume.inner()
                                   : rectangle->k_step * c.volume.pixels() + of_b * c.stride);
  // The channels are divided evenly among as few blocks as can hold them. A block also needs
  // enough threads to gather the weights of one source row at once.
  const rows::Stage stage(SizeOf(type), CountStrips(count));
  const int max_warps = 2 * stage.Bytes(kWarps) <= gpu.shared_bytes ? kWarps : kWarps - 1;
  const int all_warps = CeilDiv(c.features.channels, rows::kWarpChannels);
  const int weights = rows::kTile.height * rows::kTile.width *
                      (offsets_last ? count : RoundUp(count, rows::kThreadWeights));
  const int warps = Max(CeilDiv(all_warps, CeilDiv(all_warps, max_warps)),
                        CeilDiv(weights, 32 * rows::kThreadWeights));
  const GpuNeeds needs = {32 * warps, 2 * stage.Bytes(warps), kMmaArchitecture};
  if (std::abs(weight_step_bytes) > INT_MAX || !needs.AreMetBy(gpu)) return std::nullopt;

  GpuGradChoice choice = {{GpuVariant::kMmaRows, needs, PitchOfWholeUnits(c.features, type)}};
  choice.block_channels = warps * rows::kWarpChannels;
  choice.rectangle = *rectangle;
  choice.weight_step_bytes = weight_step_bytes;
  return choice;
}

}  // namespace

CpuChoice ChooseForward(const Correlation& c, DType type, const CpuInfo& cpu) {
  const Index lanes = cpu.vector_bytes / SumBytes(type);
  const CpuVariant variant =
      kForwardOnCpu.Pick({{CpuVariant::kChannelLanes, true, ChannelLanesAreFaster(c, lanes, cpu)},
                          {CpuVariant::kRowLanes}});
  CpuChoice choice = {variant, ChooseTasks(c, false)};
  // A few pixels go through all the runs before the next few do, unless their sources would by
  // then have left the first-level cache.
  const double vectors = CeilDiv(c.features.channels, lanes);
  choice.row_by_row = vectors * cpu.vector_bytes * c.volume.channels > 32768;
  return choice;
}

CpuChoice ChooseGrad(const Correlation& c, bool of_b, DType type, const CpuInfo& cpu) {
  const Image& image = c.features;
  const Index lanes = cpu.vector_bytes / SumBytes(type);
  // Lanes along a row need the weights as planes, which channels first already has. Transposing
  // them pays only where half the lanes would otherwise be empty, and they need no widening first.
  const bool transposing_pays = lanes >= 8 && SizeOf(type) == SumBytes(type);
  const int few_channels = image.channels_first ? 16 : transposing_pays ? 4 : 0;
  const bool fills_lanes = image.size[2] >= Max(lanes, 2 * image.channels);
  const CpuVariant variant = kGradOnCpu.Pick({{CpuVariant::kRowLanes, image.channels <= INT_MAX / 2,
                                               image.channels <= few_channels && fills_lanes},
                                              {CpuVariant::kChannelLanes}});
  CpuChoice choice = {variant, ChooseTasks(c, of_b)};
  const Index vectors = CeilDiv(image.channels, lanes);
  choice.block_vectors = vectors > 2 ? 4 : vectors;
  return choice;
}

GpuForwardChoice ChooseForward(const Correlation& c, DType type, const GpuInfo& gpu) {
  const int max_cells = MmaStageCells(gpu.shared_bytes - 2 * mma::kTileBytes);
  const bool mma_can_run = CanUseTensorCores(c, type, gpu) && max_cells >= mma::kMinCells &&
                           mma::kWarps * mma::ResultTableBytes(SizeOf(type)) <= gpu.shared_bytes;
  // On an H100, tensor cores are 1.9 to 4.6 times as fast for the half types.
  return kForwardOnGpu.Pick({{GpuVariant::kMma, mma_can_run}, {GpuVariant::kFma}}) ==
                 GpuVariant::kMma
             ? PlanForwardMma(c, type, max_cells)
             : PlanForwardFma(c, type, gpu);
}

GpuGradChoice ChooseGrad(const Correlation& c, bool of_b, DType type, const GpuInfo& gpu) {
  const auto any_run = [&](auto test) { return std::any_of(c.runs.begin(), c.runs.end(), test); };
  const bool tensor_cores =
      CanUseTensorCores(c, type, gpu) && any_run([&](const Run& run) { return c.MeetsImage(run); });

  const auto by_rows = tensor_cores ? PlanGradMmaRows(c, of_b, type, gpu) : std::nullopt;
  // With fewer channels there are few warps to share the weights, and kMma is as fast.
  const bool rows_are_faster = c.features.channels > 2 * mma::rows::kWarpChannels;

  const int max_cells =
      MmaStageCells(gpu.shared_bytes - mma::kWarps * mma::WeightTableBytes(SizeOf(type)));
  // In TF32, tensor cores pay only for runs that kFma would have to split.
  const bool mma_is_faster =
      SizeOf(type) == 2 || any_run([](const Run& run) { return run.count > fma::kLongestRun; });

  const GpuVariant variant = kGradOnGpu.Pick(
      {{GpuVariant::kMmaRows, by_rows.has_value(), rows_are_faster},
       {GpuVariant::kMma, tensor_cores && max_cells >= mma::kMinCells, mma_is_faster},
       {GpuVariant::kFma}});
  if (variant == GpuVariant::kMmaRows) return *by_rows;
  return variant == GpuVariant::kMma ? PlanGradMma(c, of_b, type, max_cells)
                                     : PlanGradFma(c, of_b, type);
}

}  // namespace tf_ops::correlation
