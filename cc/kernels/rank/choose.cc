#include "cc/kernels/rank/choose.h"

#include "cc/kernels/core/variant.h"

namespace tf_ops {
namespace {

enum class TileSize { kSplit, kUsual };
const Variants<RankVariant> kOnCpu("rank/cpu", {"network", "bitwise", "exchanges"});
const Variants<TileSize> kTileOnCpu("rank_tiles/cpu", {"split", "usual"});
const Variants<RankVariant> kOnGpu("rank/gpu", {"network", "bitwise", "exchanges"});

enum class Gradient { kNearGather, kUnpool };
const Variants<Gradient> kGradientOnGpu("rank_gradient/gpu", {"near_gather", "unpool"});

// Whether 31 bits can number the bytes of an image.
bool IsNumbered(const Window& w) {
  return Max(w.in.outer_pitch(), w.out.outer_pitch()) < INT32_MAX / 4;
}

bool HasNetwork(const RankFilter& f) { return f.IsSquareMedian(3) || f.IsSquareMedian(5); }

}  // namespace

RankCpuChoice Choose(const RankFilter& f, DType type, const CpuInfo&) {
  // 64-bit types are too rare to be compiled twice. The fewer bits a type has, the sooner the
  // search wins.
  const RankVariant variant =
      kOnCpu.Pick({{RankVariant::kNetwork, HasNetwork(f) && SizeOf(type) < 8},
                   {RankVariant::kExchanges, f.taps <= kMaxExchangedTaps,
                    SizeOf(type) > 2 || (SizeOf(type) == 2 && f.taps <= 32)},
                   {RankVariant::kBitwise}});
  // A network walks down a tile, so that should stay in the first-level cache.
  constexpr Index kRows = 16, kRowBytes = 1536;
  const Index rows = f.window.out.size[1], length = f.window.out.row_pitch();
  const bool split =
      kTileOnCpu.Pick({{TileSize::kSplit, true, false}, {TileSize::kUsual}}) == TileSize::kSplit;
  const Index most = split ? CeilDiv(length, 3) : kRowBytes / SizeOf(type);
  return {variant, static_cast<int>(split ? CeilDiv(Min(rows, kRows), 2) : kRows), most};
}

RankVariant Choose(const RankFilter& f, DType type, bool with_indices, const GpuInfo&) {
  // The networks compare in float32. Only gradients need
  // indices, so integers are compiled without.
  const bool is_short = type == DType::kUint8 || type == DType::kUint16 || type == DType::kInt16;
  const bool is_exact = IsNarrowFloat(type) || (is_short && !with_indices);
  return kOnGpu.Pick(
      {{RankVariant::kNetwork, HasNetwork(f) && is_exact && IsNumbered(f.window)},
       {RankVariant::kExchanges, f.taps <= kMaxExchangedTapsOnGpu && SizeOf(type) < 8},
       {RankVariant::kBitwise}});
}

int ChooseGatherReach(const RankFilter& f, DType type, const GpuInfo&) {
  bool is_near = IsNarrowFloat(type) && IsNumbered(f.window) && f.window.axis[0].taps == 1;
  int reach = 1;
  for (int a = 0; a < kAxes; ++a) {
    const Axis& axis = f.window.axis[a];
    // A border that wraps brings pixels from the far side.
    is_near &= axis.in == axis.out && (axis.taps == 1 || f.border[a].mode != PadMode::kWrap);
    reach = Max(reach, Max(axis.before, axis.after));
  }
  const Gradient variant =
      kGradientOnGpu.Pick({{Gradient::kNearGather, is_near && reach <= 2}, {Gradient::kUnpool}});
  return variant == Gradient::kNearGather ? reach : 0;
}

}  // namespace tf_ops
