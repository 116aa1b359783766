#include "cc/kernels/lookup/choose.h"

#include "cc/kernels/core/tensor_cores.h"
#include "cc/kernels/core/variant.h"

namespace tf_ops {
namespace {

enum class LookupVariant { kSampling, kWindows };

const Variants<LookupVariant> kOnCpu("lookup/cpu", {"sampling", "windows"});
const Variants<ScatterSums> kScatterOnCpu("lookup_scatter/cpu", {"float64_sums", "probed_sums"});
const Variants<LookupVariant> kOnGpu("lookup/gpu", {"sampling", "windows"});
const Variants<LookupSumVariant> kSumOnGpu("lookup_sum/gpu", {"mma", "fma"});
const Variants<LookupDotVariant> kDotOnGpu("lookup_dot/gpu", {"corners", "mma", "shared_loads"});
enum class BlockSize { kHalf, kFull };
const Variants<BlockSize> kDotBlocks("lookup_dot_blocks/gpu", {"mma_half", "mma_full"});
const Variants<LookupScatterVariant> kScatterOnGpu("lookup_scatter/gpu",
                                                   {"lists", "mma", "sorted"});

// The size of the type that sums are made in.
int SumBytes(DType type) { return Max(SizeOf(type), 4); }

// float64 is too rare to be compiled twice, so it always loads single channels.
int WidestPack(const Lookup& s, DType type, bool aligned) {
  const int widest = 16 / SizeOf(type);
  return IsNarrowFloat(type) && aligned && s.queries.channels % widest == 0 ? widest : 1;
}

using MmaTile = LookupMmaTile;
constexpr int kMmaWeightBytes = 4 * MmaTile::kRows * MmaTile::kColumns * MmaTile::kPitch;

// The kernels load wide packs, and count pixels and a pixel's bytes in 32 bits.
bool CanUseTensorCores(const Lookup& s, DType type, int pack, const GpuInfo& gpu) {
  const Index pixels = Max(s.query_count(), s.source.batch * s.source.pixels());
  return TensorCoresTake(type, gpu) && s.radius > 0 && pack > 1 && pixels <= 1 << 30 &&
         s.queries.channels > 0 && s.queries.channels <= 1 << 28;
}

// Smaller windows want too little of the box around them. On an H100, with 256 channels and radius
// 4, tensor cores make the dot 1.5 times as fast, or 2 times in a half type, and the others 3
// times.
bool WindowsFillBox(const Lookup& s) { return s.radius >= 2; }

// Enough that each has about one round of terms, if the queries are spread evenly. Their sums take
// no more memory than the queries would in float32. The batch size has no say, since it must not
// change the order of an image's sums.
int MmaScatterParts(const Lookup& s) {
  constexpr Index kMaxParts = 64;
  const Index reached = Min<Index>(s.side() - 1 + MmaTile::kRows, s.source.size[1]) *
                        Min<Index>(s.side() - 1 + MmaTile::kColumns, s.source.size[2]);
  const Index crowding = Max<Index>(s.queries.pixels() / s.source.pixels(), 1);
  return Min(Min(CeilDiv(crowding * reached, MmaTile::kTerms), crowding), kMaxParts);
}

// Where many windows cover each pixel, as on a pyramid's small levels, too few threads would have
// long sums. Up to 32 then share one, as long as each keeps 8 windows from every row of bins. The
// batch size has no say, since it must not change the order of an image's sums.
int SortedSplitBits(const Lookup& s) {
  constexpr int kMaxSplitBits = 5, kMinWindowsPerThread = 8;
  const Index windows_per_row = s.queries.pixels() * s.side() / s.source.pixels();
  int bits = 0;
  while (bits < kMaxSplitBits && windows_per_row >= 2 * kMinWindowsPerThread << bits) ++bits;
  return bits;
}

std::optional<Sampling> PickSampling(const Variants<LookupVariant>& variants, const Lookup& s,
                                     bool is_faster) {
  Sampling sampling = {s.source, s.queries};
  sampling.border[0] = sampling.border[1] = s.edge ? Border::kEdge : Border::kZeros;
  sampling.units = s.relative ? Units::kFlow : Units::kPixels;
  sampling.scale = s.scale, sampling.factor = s.factor;
  sampling.derivative_count = s.derivative_count;
  for (int m = 0; m < s.derivative_count; ++m) {
    // One bit for each axis becomes two.
    sampling.derivatives[m] = (s.derivatives[m] & 1) | (s.derivatives[m] & 2) << 1;
  }
  const bool can_run = s.radius == 0 && s.source.pixels() > 0 && sampling.FitsLimits();
  const LookupVariant variant =
      variants.Pick({{LookupVariant::kSampling, can_run, is_faster}, {LookupVariant::kWindows}});
  return variant == LookupVariant::kSampling ? std::optional(sampling) : std::nullopt;
}

}  // namespace

std::optional<Sampling> ChooseSampling(const Lookup& s) { return PickSampling(kOnCpu, s, true); }

std::optional<Sampling> ChooseSampling(const Lookup& s, DType type, bool aligned, const GpuInfo&) {
  // With wide packs, the lookup's own kernels are a tenth faster on an H100.
  return PickSampling(kOnGpu, s, IsNarrowFloat(type) && WidestPack(s, type, aligned) == 1);
}

ScatterSums ChooseScatterSums(const Lookup& s, DType type) {
  // No probe is needed where even the average pixel has a long sum.
  const bool crowded = s.queries.pixels() / s.source.pixels() >= kLongSum;
  return kScatterOnCpu.Pick(
      {{ScatterSums::kFloat64, IsNarrowFloat(type), crowded}, {ScatterSums::kProbed}});
}

Index ChooseScatterBands(const Lookup& s, const CpuInfo& cpu) {
  // Each band's task visits all of its image's queries, so there are no more than the threads need.
  return Min(s.source.size[1], CeilDiv(cpu.threads, s.source.batch));
}

LookupSumChoice ChooseLookupSum(const Lookup& s, DType type, bool aligned, const GpuInfo& gpu) {
  const int pack = WidestPack(s, type, aligned);
  // With few channels, most warps of a block would be idle.
  const bool is_faster = WindowsFillBox(s) && s.queries.channels >= 32;
  const LookupSumVariant variant =
      kSumOnGpu.Pick({{LookupSumVariant::kMma, CanUseTensorCores(s, type, pack, gpu), is_faster},
                      {LookupSumVariant::kFma}});
  if (variant == LookupSumVariant::kMma) {
    return {variant,
            pack,
            0,
            {MmaTile::kThreads, kMmaWeightBytes + 4 * MmaTile::kTerms, kMmaArchitecture}};
  }
  return {variant, pack, s.queries.channels / pack, {kLookupThreads}};
}

LookupDotChoice ChooseLookupDot(const Lookup& s, DType type, bool aligned, const GpuInfo& gpu) {
  const int pack = WidestPack(s, type, aligned);
  GpuNeeds of_mma = {MmaTile::kThreads, 4 * MmaTile::kRows * MmaTile::kColumns * s.taps(),
                     kMmaArchitecture};
  // Windows of four taps overlap too little to pay for sharing their loads.
  const LookupDotVariant variant = kDotOnGpu.Pick(
      {{LookupDotVariant::kCorners, s.radius == 0},
       {LookupDotVariant::kMma, CanUseTensorCores(s, type, pack, gpu) && of_mma.AreMetBy(gpu),
        WindowsFillBox(s)},
       {LookupDotVariant::kSharedLoads}});
  if (variant == LookupDotVariant::kMma) {
    // A small box leaves most warps idle. Smaller blocks, which give the same bits, then let more
    // tiles wait for their loads together.
    const bool many_tiles = s.query_count() > 2 * 32 * gpu.multiprocessors;
    if (kDotBlocks.Pick({{BlockSize::kHalf, true, many_tiles}, {BlockSize::kFull}}) ==
        BlockSize::kHalf)
      of_mma.threads /= 2;
    return {variant, pack, 0, of_mma};
  }
  if (variant == LookupDotVariant::kSharedLoads) {
    return {variant, pack, 0, {32 * kSharedLoadsWarps}};
  }
  // Enough lanes to load a query in one round, but at most 8, since their sums must be reduced.
  const int packs_per_round = pack > 1 ? 2 : 4;
  int lane_bits = 0;
  while (lane_bits < 3 && s.queries.channels / pack > packs_per_round << lane_bits) ++lane_bits;
  return {variant, pack, lane_bits, {kLookupThreads}};
}

LookupScatterChoice ChooseLookupScatter(const Lookup& s, DType type, bool aligned,
                                        const GpuInfo& gpu) {
  // The lists hold four float32 weights for each query, and step between queries by a 32-bit count
  // of bytes. They bin in one pass, where the sort takes two for each 8 bits of a bin's number.
  // On an H100 that makes a step of warp 1.5 to 3.1 times as fast.
  const int pack = WidestPack(s, type, aligned), channels_per_lane = pack * PacksPerLane(pack);
  const bool lists_can_run = s.radius == 0 && pack > 1 && s.queries.channels <= 1 << 28;
  // On tensor cores every tile looks at all of its image's queries, so those must not be too many.
  const bool few_queries = s.queries.pixels() <= 1 << 16;
  const LookupScatterVariant variant = kScatterOnGpu.Pick(
      {{LookupScatterVariant::kLists, lists_can_run},
       {LookupScatterVariant::kMma, CanUseTensorCores(s, type, pack, gpu), few_queries},
       {LookupScatterVariant::kSorted}});
  LookupScatterChoice choice = {
      variant, pack, CeilDiv(s.queries.channels, channels_per_lane), {kLookupThreads}};
  if (variant == LookupScatterVariant::kLists) {
    // A warp's last column of bins only serves its neighbour, so a warp keeps at least 8 columns.
    choice.lane_bits = choice.lanes >= 4 ? 2 : choice.lanes >= 2 ? 1 : 0;
  } else if (variant == LookupScatterVariant::kMma) {
    choice.parts = MmaScatterParts(s);
    // After the weights come the list, and each warp's count.
    const int bytes = kMmaWeightBytes + 4 * (MmaTile::kListed + MmaTile::kThreads / 32);
    choice.needs = {MmaTile::kThreads, bytes, kMmaArchitecture};
  } else {
    choice.split_bits = SortedSplitBits(s);
    // Each thread's partial sums of 2 x 2 pixels.
    choice.needs.shared_bytes = kLookupThreads * 4 * channels_per_lane * SumBytes(type);
  }
  return choice;
}

}  // namespace tf_ops
