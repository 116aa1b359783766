#include "cc/kernels/pool/choose_passes.h"

#include <climits>

#include "cc/kernels/core/order_keys.h"
#include "cc/kernels/core/variant.h"

namespace tf_ops {
namespace {

enum class Split { kVanHerk, kPerAxis, kWhole };
const Variants<Split> kMaxOnCpu("max_pool_passes/cpu", {"van_herk", "per_axis", "whole"});
const Variants<Split> kMaxOnGpu("max_pool_passes/gpu", {"van_herk", "per_axis", "whole"});
const Variants<Split> kAvgOnCpu("avg_pool_passes/cpu", {"van_herk", "depth_apart", "whole"});
const Variants<Split> kAvgOnGpu("avg_pool_passes/gpu", {"van_herk", "per_axis", "whole"});

enum class LongRanges { kSliding, kVanHerk };
const Variants<LongRanges> kLongRangesOnCpu("long_ranges/cpu", {"doubling", "van_herk"});
const Variants<LongRanges> kLongRangesOnGpu("long_ranges/gpu", {"lines", "van_herk"});

using Grad = MaxPoolGradVariant;
const Variants<Grad> kGradOnGpu("max_pool_grad/gpu", {"per_axis", "whole"});

// Where more windows than this hold each pixel, visiting all their taps costs more than a trip
// through memory for each axis. The CPU's pools treat the width apart anyway, so their limit is on
// the overlap of the depth and the height.
constexpr double kMaxOverlap = 32, kMaxDepthAndHeightOverlap = 24;
// Along one axis, van Herk's method costs about as much as this many taps. On the CPU that holds
// when its vectors are full: on 128 x 128 x 64 with AVX-512 it was 10% slower than a sweep at 25 x
// 25, 15% faster at 41 x 41, and twice as fast at 63 x 63. On an H100 it took 2.3 to 2.8 times as
// long as the sweeps at 101 x 101, and a twelfth as long for 2,001 taps of a signal.
constexpr double kVanHerkTapsOnGpu = 200, kVanHerkTapsOnCpu = 36;
// Doubling is faster than a sweep from this many taps on. A window along one axis needs fewer,
// since it gains no second trip through memory.
constexpr double kDoublingTaps = 64, kDoublingTapsOfSignal = 16;
// The same for the GPU's lines, whose winners take four bytes where a sweep's take one.
constexpr int kLineTapsOfMean = 7, kLineTapsOfMaximum = 12, kLineTapsWithWinners = 16;
// Winners make passes dearer on the CPU, since they must be joined afterwards.
constexpr double kCostOfJoiningWinners = 1.75;
// A GPU thread that takes more steps than these alone, along an axis or for one result, leaves the
// others idle.
constexpr int kMaxGpuStepsAlongAxis = 256, kMaxStepsOnGpu = 1024;
// A float32 sum of n equal terms can be off by about n / 4 units in the last place, so no sweep
// adds more than this many one after another.
constexpr int kLongestFloat32Sum = 1024;
// In a mean of more terms than this, the errors of all the axes add up, so short ones count too.
constexpr double kMaxTermsInFloat32 = 1 << 16;
constexpr int kMaxStepsAmongManyTerms = 16;

// The most sources that a destination has along an axis. Taps outside the image cost nothing.
int Steps(const Axis& a, bool adjoint = false) {
  return adjoint ? Min(CeilDiv(a.taps, a.stride), a.out) : Min(a.taps, CeilDiv(a.in, a.dilation));
}

double Steps(const Window& w, AxisSet axes, bool adjoint = false) {
  double steps = 1;
  for (int i = 0; i < kAxes; ++i) steps *= axes >> i & 1 ? Steps(w.axis[i], adjoint) : 1;
  return steps;
}

// The steps along `axes` for each element of the larger tensor: about how many windows hold a
// pixel.
double Overlap(const Window& w, AxisSet axes) {
  double overlap = Steps(w, axes);
  for (int i = 0; i < kAxes; ++i) {
    const Axis& a = w.axis[i];
    if (axes >> i & 1 && a.out < a.in) overlap *= static_cast<double>(a.out) / a.in;
  }
  return overlap;
}

template <class Predicate>
AxisSet AxesWhere(const Predicate& holds) {
  AxisSet axes = 0;
  for (int i = 0; i < kAxes; ++i) axes |= holds(i) << i;
  return axes;
}

bool HasSeveralAxes(const Window& w) {
  return __builtin_popcount(AxesWhere([&](int i) { return !IsIdentity(w.axis[i]); })) > 1;
}

// Doubling keeps a whole window in memory, padding too, so that must not dwarf the line.
bool CanDouble(const LineRanges& ranges) {
  return ranges.sliding_taps > 0 && ranges.sliding_taps / 2 <= ranges.sources;
}

bool LeavesLanesEmpty(Index inner, const CpuInfo& cpu) {
  return inner * Index{sizeof(float)} < cpu.vector_bytes;
}

AxisSet AxesWithLongOverlap(const Window& w, double cost, const CpuInfo& cpu) {
  const Index lanes = cpu.vector_bytes / sizeof(float);
  const double doubling_taps = HasSeveralAxes(w) ? kDoublingTaps : cost * kDoublingTapsOfSignal;
  return AxesWhere([&](int i) {
    const double overlap = Overlap(w, 1 << i);
    const Index inner = Lines(w.out, i).inner;
    const bool doubles =
        LeavesLanesEmpty(inner, cpu) && CanDouble(LineRanges::OfWindow(w.axis[i], false));
    // A sweep fills its vectors along the axis itself, and van Herk's method only with what
    // follows.
    return (doubles && overlap > doubling_taps) ||
           (overlap > cost * kVanHerkTapsOnCpu && overlap * inner > kVanHerkTapsOnCpu * lanes);
  });
}

AxisSet AxesTooLongForGpuSweep(const Window& w, bool adjoint) {
  return AxesWhere([&](int i) {
    return Overlap(w, 1 << i) > kVanHerkTapsOnGpu ||
           Steps(w.axis[i], adjoint) > kMaxGpuStepsAlongAxis;
  });
}

AxisSet AxesThatDrift(const Average& average) {
  const Window& w = average.window;
  const bool many_terms = Steps(w, kAllAxes, average.adjoint) > kMaxTermsInFloat32;
  const int limit = many_terms ? kMaxStepsAmongManyTerms : kLongestFloat32Sum;
  return AxesWhere([&](int i) { return Steps(w.axis[i], average.adjoint) > limit; });
}

bool GainsFromGpuPasses(const Window& w, bool adjoint) {
  return Overlap(w, kAllAxes) > kMaxOverlap || Steps(w, kAllAxes, adjoint) > kMaxStepsOnGpu;
}

// The lines have no sums in float64.
int MeanKeyBytes(DType type) { return type == DType::kFloat64 ? SlidingLines::kNoKey : 4; }

// Ranges that do not slide give lines that cannot run.
SlidingLines AsSliding(const Lines& lines, const LineRanges& r, DType type, int key_bytes) {
  const Axis axis = {r.sources, r.destinations, r.sliding_taps, 1, 1, r.lead};
  return {lines.outer, lines.inner, axis, SizeOf(type), key_bytes};
}

// Those where the lines beat a sweep, unless that would take the whole window in one pass.
AxisSet AxesForLines(const Window& w, bool adjoint, int least_taps, DType type, int key_bytes,
                     const GpuInfo& gpu) {
  if (HasSeveralAxes(w) && !GainsFromGpuPasses(w, adjoint)) return 0;
  return AxesWhere([&](int i) {
    const LineRanges ranges = LineRanges::OfWindow(w.axis[i], adjoint);
    return Overlap(w, 1 << i) >= least_taps &&
           AsSliding(Lines(w.out, i), ranges, type, key_bytes).CanRun(gpu);
  });
}

std::optional<LineTiling> PickLines(const SlidingLines& lines, const GpuInfo& gpu) {
  // A few windows that each hold most of a line, as in a global pool, keep their float64 sums.
  const bool many_windows = Min(lines.axis.in, lines.axis.out) >= kLineTapsOfMean;
  const LongRanges variant = kLongRangesOnGpu.Pick(
      {{LongRanges::kSliding, lines.CanRun(gpu), many_windows}, {LongRanges::kVanHerk}});
  return variant == LongRanges::kSliding ? std::optional(TileLines(lines)) : std::nullopt;
}

// WinnerChain counts the rows of all an image's planes in 32 bits.
bool CanChainWinners(const Window& w) {
  return Max(w.in.size[0], w.out.size[0]) * Max(w.in.size[1], w.out.size[1]) <= INT_MAX;
}

PoolPasses PassesOf(Split split, const Window& w, AxisOrder order, AxisSet long_axes) {
  if (split == Split::kWhole) return {};
  PoolPasses passes = {OnePassPerAxis(w.axis, order)};
  if (split == Split::kVanHerk) {
    // When it is forced on a short window, it takes every axis, and still climbs a pyramid.
    passes.van_herk = long_axes ? long_axes : kAllAxes;
    passes.blocks = long_axes ? PyramidBlocks::kOfSixteen : PyramidBlocks::kOfTwo;
  }
  return passes;
}

PoolPasses PickMaxPoolPasses(const Variants<Split>& variants, const Window& w, AxisSet long_axes,
                             bool gains_from_passes) {
  const Split split =
      variants.Pick({{Split::kVanHerk, CanChainWinners(w), long_axes != 0},
                     {Split::kPerAxis, CanChainWinners(w) && HasSeveralAxes(w), gains_from_passes},
                     {Split::kWhole}});
  return PassesOf(split, w, AxisOrder::kLastAxisFirst, long_axes);
}

// The CPU's sweep reduces the planes and the rows of a window together, tap by tap.
bool GainsFromDepthApart(const Window& w, double cost) {
  return Overlap(w, 0b011) > cost * kMaxDepthAndHeightOverlap && Overlap(w, 0b001) > 1 &&
         Overlap(w, 0b010) > 1;
}

}  // namespace

PoolPasses ChooseMaxPoolPasses(const Window& w, bool with_winners, const CpuInfo& cpu) {
  const double cost = with_winners ? kCostOfJoiningWinners : 1;
  // Passes that find winners are also slower themselves, as each converts and stores its own.
  return PickMaxPoolPasses(kMaxOnCpu, w, AxesWithLongOverlap(w, cost, cpu),
                           GainsFromDepthApart(w, cost * cost));
}

PoolPasses ChooseMaxPoolPasses(const Window& w, DType type, bool with_winners, bool fits_stencil,
                               const GpuInfo& gpu) {
  const int taps = with_winners ? kLineTapsWithWinners : kLineTapsOfMaximum;
  const AxisSet long_axes =
      AxesTooLongForGpuSweep(w, false) |
      AxesForLines(w, false, taps, type, KeyBytes(type, with_winners, 0), gpu);
  // A stencil is separable within itself.
  return PickMaxPoolPasses(kMaxOnGpu, w, long_axes, !fits_stencil && GainsFromGpuPasses(w, false));
}

PoolPasses ChooseAvgPoolPasses(const Average& average, const CpuInfo& cpu) {
  const Window& w = average.window;
  const AxisSet long_axes = AxesWithLongOverlap(w, 1, cpu) | AxesThatDrift(average);
  const bool long_sum = Steps(w, 0b011, average.adjoint) > kLongestFloat32Sum;
  const Split split = kAvgOnCpu.Pick(
      {{Split::kVanHerk, true, long_axes != 0},
       {Split::kPerAxis, !IsIdentity(w.axis[0]), long_sum || GainsFromDepthApart(w, 1)},
       {Split::kWhole}});
  if (split == Split::kPerAxis) return {{0b001, 0b110}};
  return PassesOf(split, w, AxisOrder::kFirstAxisFirst, long_axes);
}

PoolPasses ChooseAvgPoolPasses(const Average& average, DType type, const GpuInfo& gpu) {
  const Window& w = average.window;
  const AxisSet long_axes =
      AxesTooLongForGpuSweep(w, average.adjoint) | AxesThatDrift(average) |
      AxesForLines(w, average.adjoint, kLineTapsOfMean, type, MeanKeyBytes(type), gpu);
  const Split split =
      kAvgOnGpu.Pick({{Split::kVanHerk, true, long_axes != 0},
                      {Split::kPerAxis, HasSeveralAxes(w), GainsFromGpuPasses(w, average.adjoint)},
                      {Split::kWhole}});
  return PassesOf(split, w, AxisOrder::kFirstAxisFirst, long_axes);
}

std::optional<int> ChooseDoubling(const VanHerk& plan, const CpuInfo& cpu) {
  const LineRanges& ranges = plan.ranges;
  const bool has_empty_lanes = LeavesLanesEmpty(plan.lines.inner, cpu);
  const LongRanges variant = kLongRangesOnCpu.Pick(
      {{LongRanges::kSliding, CanDouble(ranges), has_empty_lanes}, {LongRanges::kVanHerk}});
  if (variant == LongRanges::kVanHerk) return std::nullopt;
  // A task reads one window more than it writes, so it takes several.
  const Index parts = CeilDiv(ranges.destinations, 8 * ranges.sliding_taps);
  return CeilDiv(ranges.destinations, parts);
}

std::optional<LineTiling> ChooseMaxLines(const VanHerk& plan, DType type, bool with_taps,
                                         const GpuInfo& gpu) {
  return PickLines(AsSliding(plan.lines, plan.ranges, type, KeyBytes(type, with_taps, 0)), gpu);
}

std::optional<LineTiling> ChooseMeanLines(const VanHerk& plan, DType type, const GpuInfo& gpu) {
  return PickLines(AsSliding(plan.lines, plan.ranges, type, MeanKeyBytes(type)), gpu);
}

Grad ChooseMaxPoolGrad(const Window& w, DType type, DType winners, const GpuInfo&) {
  // A pass keeps the rest of each winner in 16 bits, and the bytes between its sources in 32.
  const Index rest_taps = (IsIdentity(w.axis[0]) ? 1 : w.axis[1].taps) * w.axis[2].taps;
  const bool can_split =
      HasSeveralAxes(w) && IsNarrowFloat(type) && winners != DType::kInt64 && rest_taps <= 0xffff &&
      (IsIdentity(w.axis[0]) ? w.out.row_pitch() : w.out.plane_pitch()) < 1 << 30;
  // A thread reads all windows that reach its stretch, even those whose taps step over it.
  const AxisSet far_reaching = AxesWhere([&](int i) {
    const Axis& a = w.axis[i];
    return Min((a.taps - 1) * a.dilation / a.stride, a.out) > kVanHerkTapsOnGpu;
  });
  const bool is_faster = Overlap(w, kAllAxes) > kMaxOverlap && !far_reaching;
  return kGradOnGpu.Pick({{Grad::kPerAxis, can_split, is_faster}, {Grad::kWhole}});
}

AxisScatterTiling TileAxisScatter(const Axis& axis) {
  // A longer stretch reads fewer windows twice. At this length, at six bytes a result, the shared
  // memory of a recent multiprocessor still holds 1500 threads.
  constexpr int kLongestStretch = 24;
  const int stretch = CeilDiv(axis.in, CeilDiv(axis.in, kLongestStretch));
  constexpr int kThreads = AxisScatterTiling::kThreads, kBytes = sizeof(float) + sizeof(uint16_t);
  return {stretch, {kThreads, kThreads * stretch * kBytes}};
}

}  // namespace tf_ops
