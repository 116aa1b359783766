#include "cc/kernels/window/gpu_sweep.h"

#include <climits>

#include "cc/kernels/core/variant.h"
#include "cc/kernels/window/walk.h"

namespace tf_ops {
namespace {

enum class Loop { kSharedLoads, kUnrolled, kLooped, kGeneral };
const Variants<Loop> kLoops("sweep/gpu", {"shared_loads", "unrolled", "looped", "general"});

enum class BandHeight { kTall, kShort };
const Variants<BandHeight> kBandHeights("sweep_band/gpu", {"tall", "short"});

// The first compiled shape, of those from `first` to `last`, that holds `sources`. The first holds
// one source, and each of the others one more. Gives kGeneralSweep if there is none.
SweepShape SmallestShape(unsigned compiled, SweepShape first, SweepShape last, int sources) {
  for (unsigned shape = first, holds = 1; shape <= last; shape <<= 1, ++holds) {
    const bool fits = static_cast<int>(holds) >= sources || shape == kSharedLooped;
    if (fits && (compiled & shape)) return static_cast<SweepShape>(shape);
  }
  return kGeneralSweep;
}

// A thread that takes more rows spreads its set-up over them, but there must be enough threads.
// The band is a multiple of `unit` rows, and about `most` if it can be.
void CutIntoBands(const Image& to, int unit, int most, const GpuInfo& gpu, SweepTiling& tiling) {
  const Index quads = tiling.vectorized ? to.inner() / kSweepLanes * to.outer()
                                        : to.inner() * CeilDiv(to.outer(), kSweepLanes);
  const Index threads_per_band = quads * to.size[0] * to.size[2], height = to.size[1];
  const Index spare = threads_per_band * height / EnoughThreads(gpu);
  const BandHeight picked =
      kBandHeights.Pick({{BandHeight::kTall, most > unit, spare > 1}, {BandHeight::kShort}});
  const Index rows = picked == BandHeight::kShort ? 1 : spare > 1 ? Min<Index>(spare, most) : most;
  tiling.band = RoundUp(CeilDiv(height, CeilDiv(height, rows)), unit);
  tiling.threads = threads_per_band * CeilDiv(height, tiling.band);
}

}  // namespace

SweepTiling ChooseSweep(const SweepJob& job, const GpuInfo& gpu) {
  const Window& w = job.window;
  const Walk y(w.axis[1], job.backward), x(w.axis[2], job.backward);
  const int down = y.max_steps(), across = x.max_steps(), side = Max(down, across);

  const bool vectorized = job.aligned && w.in.inner() % kSweepLanes == 0 && job.shapes.vector;
  // All kernels but the general one have 32-bit offsets within an image.
  const bool small = Max(w.in.outer_pitch(), w.out.outer_pitch()) <= UINT_MAX;
  const unsigned compiled = !small ? 0 : vectorized ? job.shapes.vector : job.shapes.scalar;
  const SweepShape unrolled = SmallestShape(compiled, kUnrolled1x1, kUnrolled3x3, side);
  const SweepShape shared = SmallestShape(compiled, kShared1, kSharedLooped, across);
  const bool looped = compiled & kLooped;

  // A small strided window that is deep, or cheap to reduce, waits on memory. Many short threads
  // hide that better than shared loads do. They also keep scalar kernels, whose lanes lie in
  // different images, within the part of the source that their block has prefetched.
  const bool strided = !job.backward && y.stride > 1 && side <= 3;
  const bool rows_overlap = y.dilation == 1 && y.taps > y.stride;
  const bool waits =
      strided && (w.axis[0].taps > 1 || (vectorized ? job.memory_bound : !rows_overlap));
  // A 3 x 1 or 1 x 3 window would repeat each load of a 3 x 3 kernel three times.
  const bool fills_unrolled = side <= 2 || Min(down, across) > 1;
  const bool worth_sharing = y.destinations() > 1 && !(waits && unrolled);
  const Loop loop = kLoops.Pick({
      {Loop::kSharedLoads, shared && rows_overlap, worth_sharing || (!unrolled && !looped)},
      {Loop::kUnrolled, unrolled != kGeneralSweep, fills_unrolled || !looped},
      {Loop::kLooped, looped},
      {Loop::kGeneral},
  });

  const bool shares = loop == Loop::kSharedLoads, general = loop == Loop::kGeneral;
  const SweepShape shapes[] = {shared, unrolled, kLooped, kGeneralSweep};
  SweepTiling tiling = {};
  tiling.shape = shapes[static_cast<int>(loop)];
  tiling.vectorized = vectorized && !general;
  tiling.prefetches = shares || (!general && !(vectorized && job.memory_bound));
  tiling.needs = {shares ? kSharedSweepThreads : kSweepThreads};
  // Going forward, a stride gives each row more sources of its own; going backward, fewer.
  const bool tall = job.backward && y.stride > 1 && (vectorized || shares);
  const int most_rows = general ? 8 : waits ? 1 : strided ? 4 : tall ? 16 : 8;
  CutIntoBands(job.backward ? w.in : w.out, shares ? kSharedRows : 1, most_rows, gpu, tiling);
  return tiling;
}

Window AsVertical(const Window& w, DType winners) {
  const auto idle = [](const Axis& a) { return a.taps == 1 && a.stride == 1; };
  // A warp must still find 32 neighbouring elements, and positions would change their meaning.
  if (!idle(w.axis[0]) || !idle(w.axis[1]) || w.in.inner() < 32 || winners == DType::kInt64) {
    return w;
  }
  Window vertical = {w.in, w.out, {{}, w.axis[2], {}}};
  for (Image* image : {&vertical.in, &vertical.out}) {
    const Index* size = image->size;
    *image = {image->batch * size[0] * size[1], image->channels, {1, size[2], 1}};
  }
  return vertical;
}

}  // namespace tf_ops
