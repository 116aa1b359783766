#include "cc/kernels/morphology/choose.h"

#include <algorithm>

#include "cc/kernels/core/order_keys.h"
#include "cc/kernels/core/variant.h"
#include "cc/kernels/pool/max_stencil.h"

namespace tf_ops {
namespace {

enum class CpuMorphology { kChords, kBoxDepthApart, kBox };
const Variants<CpuMorphology> kOnCpu("morphology/cpu", {"chords", "box_depth_apart", "box"});
const Variants<GpuMorphology> kOnGpu("morphology/gpu",
                                     {"stencil", "lines", "tiles_by_axis", "tiles"});

// Only large inputs need to be split, or need 64-bit positions. These let a test ask for both.
enum class Extent { kSplit, kWhole };
const Variants<Extent> kStrips("morphology_strips/cpu", {"split", "whole"});
const Variants<Extent> kFootprintPieces("morphology_footprint/gpu", {"split", "whole"});
enum class Positions { k32Bit, k64Bit };
const Variants<Positions> kCpuPositions("morphology_positions/cpu", {"32_bit", "64_bit"});
const Variants<Positions> kGpuPositions("morphology_positions/gpu", {"32_bit", "64_bit"});

// The CPU reads a box's planes one by one up to here. A pass along the depth costs the same for any
// number of planes, but needs a temporary.
constexpr int kMaxPlanesInOnePass = 5;

// A strip's rows, in bytes of keys. A box touches few rows at a time. Chords keep returning to the
// whole ring of rows, so that should fit the first-level cache.
constexpr int kBoxRowBytes = 8192, kRingBytes = 24576, kMinRowBytes = 1024;

// On a GPU, three passes cost more than one whose halos add up to no more than this.
constexpr int kMaxThinHalo = 6;

MorphologyKeys ChooseKeys(const Variants<Positions>& variants, const FlatWindow& window, DType type,
                          bool with_position) {
  const Index pixels = window.pixels();
  const bool wide = with_position && variants.Pick({{Positions::k32Bit, pixels <= INT_MAX},
                                                    {Positions::k64Bit}}) == Positions::k64Bit;
  return {type, with_position, wide ? Max(pixels, Index{INT_MAX} + 1) : pixels};
}

// The size of equal parts that are at most `most`.
Index EvenPart(Index size, Index most) { return CeilDiv(size, CeilDiv(size, most)); }

StripShape ChooseStrip(const FlatWindow& window, int key_bytes, int threads) {
  const Axis &y = window.axis[1], &x = window.axis[2];
  const Index row =
      (window.box ? kBoxRowBytes : Max(kRingBytes / y.taps, kMinRowBytes)) / key_bytes;
  // The halo is at most a quarter of the width and an eighth of the height, and each thread should
  // get four strips.
  const Index narrowest = Min(4 * (x.taps - 1) + 1, x.out);
  StripShape s;
  s.channels = EvenPart(window.inner, RoundUp(Max<Index>(row / narrowest, 256 / key_bytes), 64));
  s.width = EvenPart(x.out, Max(row / s.channels, narrowest));
  const Index others = window.outer * CeilDiv(window.inner, s.channels) * CeilDiv(x.out, s.width) *
                       window.axis[0].out;
  s.height = EvenPart(y.out, Max<Index>(CeilDiv(y.out, CeilDiv(4 * threads, others)), 8 * y.taps));
  const bool splits = s.channels < window.inner || s.width < x.out || s.height < y.out;
  if (kStrips.Pick({{Extent::kSplit, true, splits}, {Extent::kWhole}}) == Extent::kWhole) {
    return {window.inner, x.out, y.out};
  }
  return splits ? s : StripShape{CeilDiv(s.channels, 2), CeilDiv(s.width, 2), CeilDiv(s.height, 2)};
}

int GpuKeyBytes(const MorphologyKeys& keys) {
  return KeyBytes(keys.type, keys.with_position, keys.position_bound);
}

LineIndices PositionsOf(const AxisPass& pass) {
  const int along = pass.only_axis();
  LineIndices indices = {/*are_taps=*/false};
  for (int i = 0; i < along; ++i) indices.lines_per_image *= pass.axis[i].in;
  for (int i = along + 1; i < kAxes; ++i) indices.pixels_per_step *= pass.axis[i].in;
  return indices;
}

SlidingLines LinesOf(const FlatWindow& window, const AxisPass& pass, const MorphologyKeys& keys) {
  const LineIndices image = PositionsOf(pass);
  return {window.outer * image.lines_per_image, image.pixels_per_step * window.inner,
          pass.axis[pass.only_axis()], SizeOf(keys.type), GpuKeyBytes(keys)};
}

bool LinesCanRun(const FlatWindow& window, const MorphologyKeys& keys, const GpuInfo& gpu) {
  // The positions in a line's padding must fit a key too.
  bool can_run =
      window.box && !(keys.with_position && NeedsWideKeys(keys.type, 2 * keys.position_bound));
  const std::vector<AxisSet> axes = OnePassPerAxis(window.axis, AxisOrder::kLastAxisFirst);
  for (size_t n = 0; n < axes.size() && can_run; ++n) {
    const AxisPass pass = NthPass(window.axis, /*adjoint=*/false, axes, n);
    can_run = LinesOf(window, pass, keys).CanRun(gpu);
  }
  return can_run;
}

TileShape ChooseTiles(const FlatWindow& window, const MorphologyKeys& keys, const GpuInfo& gpu) {
  // Without positions, a 32-bit cell holds the keys of several narrow elements.
  const int element_bytes = SizeOf(keys.type), cell_bytes = GpuKeyBytes(keys);
  const int lanes = keys.with_position ? 1 : cell_bytes / element_bytes;
  const auto shape = [&](bool halve) {
    return TileShape(window, lanes, cell_bytes, gpu.shared_bytes, halve);
  };
  const TileShape tile = shape(false);
  bool whole = true;
  for (int i = 0; i < kAxes; ++i) whole &= tile.piece[i] == window.axis[i].taps;
  const Extent extent = kFootprintPieces.Pick({{Extent::kWhole, whole}, {Extent::kSplit}});
  return extent == Extent::kSplit && whole ? shape(true) : tile;
}

}  // namespace

bool MorphologyKeys::wide() const {
  return NeedsWideKeys(type, with_position ? position_bound : 0);
}

PassTypes MorphologyKeys::between() const {
  if (!with_position) return {type};
  return {type, wide() ? DType::kInt64 : DType::kInt32};
}

CpuMorphologyChoice Choose(const FlatWindow& window, DType type, std::optional<DType> indices,
                           const CpuInfo& cpu) {
  const int planes = window.axis[0].taps;
  const CpuMorphology variant = kOnCpu.Pick(
      {{CpuMorphology::kChords, !window.box},
       {CpuMorphology::kBoxDepthApart, window.box && planes > 1, planes > kMaxPlanesInOnePass},
       {CpuMorphology::kBox, window.box}});
  CpuMorphologyChoice choice = {ChooseKeys(kCpuPositions, window, type, indices.has_value())};
  constexpr AxisSet kDepth = 0b001;
  choice.axes = variant == CpuMorphology::kBoxDepthApart ? std::vector{kAllAxes ^ kDepth, kDepth}
                                                         : std::vector{kAllAxes};
  const int key_bytes = !indices ? SizeOf(type) : choice.keys.wide() ? 16 : 8;
  for (size_t n = 0; n < choice.axes.size(); ++n) {
    FlatWindow part = window.For(NthPass(window.axis, /*adjoint=*/false, choice.axes, n));
    if (choice.axes[n] == kDepth) {
      part.inner *= Index{part.axis[1].in} * part.axis[2].in;
      part.axis[1] = part.axis[0];
      part.axis[0] = part.axis[2] = {};
    }
    const StripShape strip = ChooseStrip(part, key_bytes, cpu.threads);
    choice.passes.push_back({std::move(part), strip});
  }
  return choice;
}

GpuMorphologyChoice Choose(const FlatWindow& window, DType type, std::optional<DType> indices,
                           const GpuInfo& gpu) {
  GpuMorphologyChoice choice = {};
  choice.keys = ChooseKeys(kGpuPositions, window, type, indices.has_value());
  int halo = 0, long_axes = 0;
  for (const Axis& a : window.axis) halo += a.taps - 1, long_axes += a.taps > 1;
  const bool passes_pay = long_axes < kAxes || halo > kMaxThinHalo;
  const StencilFit stencil = FitMaxStencil(window.outer, window.inner, window.axis, type, indices);
  // On an H100 the stencil and the lines are each 1.9 to 3.2 times as fast as what follows them.
  choice.variant =
      kOnGpu.Pick({{GpuMorphology::kStencil, window.box && stencil.can_run, stencil.is_faster},
                   {GpuMorphology::kLines, LinesCanRun(window, choice.keys, gpu), passes_pay},
                   {GpuMorphology::kTilesByAxis, window.box && long_axes > 1, passes_pay},
                   {GpuMorphology::kTiles}});
  if (choice.variant == GpuMorphology::kStencil) {
    choice.stencil = TileStencil(stencil, type, gpu);
    choice.needs = choice.stencil.needs;
    return choice;
  }
  choice.axes = choice.variant == GpuMorphology::kTiles
                    ? std::vector{kAllAxes}
                    : OnePassPerAxis(window.axis, AxisOrder::kLastAxisFirst);
  for (size_t n = 0; n < choice.axes.size(); ++n) {
    const AxisPass pass = NthPass(window.axis, /*adjoint=*/false, choice.axes, n);
    GpuNeeds needs;
    if (choice.variant == GpuMorphology::kLines) {
      const LineTiling tiling = TileLines(LinesOf(window, pass, choice.keys));
      choice.lines.push_back({tiling, PositionsOf(pass)});
      needs = tiling.needs;
    } else {
      needs = choice.tiles.emplace_back(ChooseTiles(window.For(pass), choice.keys, gpu)).needs;
    }
    choice.needs = {Max(choice.needs.threads, needs.threads),
                    Max(choice.needs.shared_bytes, needs.shared_bytes)};
  }
  return choice;
}

}  // namespace tf_ops
